import tseslint from "typescript-eslint";

export default tseslint.config({ ignores: ["labext/src/generated"] }, tseslint.configs.recommended, {
  rules: {
    // Saved notebooks are not trusted, so nothing in them may be parsed as markup.
    "no-restricted-properties": [
      "error",
      { property: "innerHTML" },
      { property: "outerHTML" },
      { property: "insertAdjacentHTML" },
    ],
  },
});
