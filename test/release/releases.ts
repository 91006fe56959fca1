/** Every release that this checkout must stay compatible with. Each test here runs once for each line. */
export const releases = [
  // Give the whole commit id, because a short one can become ambiguous.
  { version: "0.1.0", commit: "e568e2c73cd1ea785651036d6a034a6d8f7c5164" },
];
