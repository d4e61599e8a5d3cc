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

/** For a module that is loaded on first use. Each `import()` asks the loader again, even for one that it has. */
export function lazily<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loaded: { module: Module } | undefined;
  // The module is kept, and not the promise, which on Workers belongs to the invocation that made it.
  return async () => {
    loaded ??= { module: await load() };
    return loaded.module;
  };
}
