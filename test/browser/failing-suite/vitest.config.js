export default {
  cacheDir: "../../../node_modules/.cache/failing-suite",
  test: { include: ["suite.js"], server: { deps: { external: [/\/dist\//] } } },
};
