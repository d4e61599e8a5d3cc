/** Loads a module of the user's. In the built command line, the launcher supplies this. */
export function importFile(url: string): Promise<{ default?: unknown }> {
  return import(url);
}
