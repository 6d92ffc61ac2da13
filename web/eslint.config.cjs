// For scripts/lint.sh. Names that are not defined are left to tsc, which knows the browser's.
const {recommended} = require("@eslint/js").configs;

const MAKES_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc", "write"];

module.exports = [
  recommended,
  {
    rules: {
      "no-undef": "off",
      "no-unused-vars": ["error", {argsIgnorePattern: "^_"}],
      "eqeqeq": "error",
      "no-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["web/**"],
    rules: {"no-restricted-properties": ["error", ...MAKES_MARKUP.map(property => ({property}))]},
  },
];
