const root = document.documentElement;

/** With none saved, the system's theme applies. */
export function restoreTheme() {
  const saved = localStorage.getItem("theme");
  if (saved) root.dataset.theme = saved;
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = next;
  if (next === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", next);
}
