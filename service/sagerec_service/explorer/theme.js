// Follows the system's light or dark, unless the switch has chosen the other.

import { remembered } from "./storage.js";

const choice = remembered("localStorage", "theme");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function apply() {
  document.documentElement.style.colorScheme = choice.get() ?? "";
}

document.getElementById("theme").addEventListener("click", () => {
  const opposite = systemIsDark.matches ? "light" : "dark";
  choice.set(choice.get() === opposite ? null : opposite);
  apply();
});
apply();
