/** Computes once for each object, which must not change afterwards. */
export function memoized<Input extends object, Result extends {}>(
  compute: (input: Input) => Result,
): (input: Input) => Result {
  const known = new WeakMap<Input, Result>();
  return (input) => {
    let result = known.get(input);
    if (result === undefined) {
      result = compute(input);
      known.set(input, result);
    }
    return result;
  };
}
