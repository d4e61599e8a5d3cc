/** Resolves once a count has stopped rising, which lets callers that are a few awaits behind join in. */
export async function untilGathered(countNow: () => number): Promise<void> {
  for (let quiet = 0, count = 0; quiet < 3; count = countNow()) {
    await undefined;
    quiet = countNow() === count ? quiet + 1 : 0;
  }
}
