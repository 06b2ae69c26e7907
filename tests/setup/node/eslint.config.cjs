const { configs } = require("@eslint/js");

module.exports = [
  configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc checks names, and knows those of the browser
      "eqeqeq": "error",
      "max-len": ["error", 100],
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "semi": "error",
      // Names in a recording are users' text, and must never be parsed as markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
];
