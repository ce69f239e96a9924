// One copy of the code serves `import` and `require`, so both see the same settings.
export * from "./index.js";
