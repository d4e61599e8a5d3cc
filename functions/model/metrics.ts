/** One line of Prometheus's text format. `suffix` extends the metric's name. */
export interface Sample {
  suffix?: string;
  labels?: Record<string, string>;
  value: number;
}

function labelsText(labels: Record<string, string> = {}): string {
  const escaped = (value: string): string => value.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n");
  const pairs = Object.entries(labels).map(([name, value]) => `${name}="${escaped(value)}"`);
  return pairs.length > 0 ? `{${pairs.join(",")}}` : "";
}

export function metricText(
  name: string,
  type: "counter" | "gauge" | "histogram",
  help: string,
  samples: Sample[],
): string {
  const lines = samples.map(({ suffix = "", labels, value }) => `${name}${suffix}${labelsText(labels)} ${value}\n`);
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

const boundsSeconds = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

/** A histogram of times. */
export class Durations {
  readonly #buckets = [...boundsSeconds, Number.POSITIVE_INFINITY].map((bound) => ({ bound, count: 0 }));
  #sum = 0;

  observe(seconds: number): void {
    this.#sum += seconds;
    for (const bucket of this.#buckets) if (seconds <= bucket.bound) bucket.count++;
  }

  samples(): Sample[] {
    const buckets = this.#buckets.map(({ bound, count }) => ({
      suffix: "_bucket",
      labels: { le: Number.isFinite(bound) ? String(bound) : "+Inf" },
      value: count,
    }));
    return [...buckets, { suffix: "_sum", value: this.#sum }, { suffix: "_count", value: buckets.at(-1)?.value ?? 0 }];
  }
}

/** Reads back the samples of one metric that has at most one label, by that label's value. */
export function metricValues(text: string, name: string): Map<string, number> {
  const lines = text.matchAll(new RegExp(`^${name}(?:\\{\\w+="(.*)"\\})? (\\S+)$`, "gm"));
  return new Map([...lines].map(([, label = "", value]) => [label, Number(value)]));
}
