// Paths are relative to the top of the checkout, where `npm run lint` starts ESLint.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["flamegraph/viewer/*.js", "server/page/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["tests/browser/*.mjs"], languageOptions: { globals: globals.node } },
  { files: ["tests/targets/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
