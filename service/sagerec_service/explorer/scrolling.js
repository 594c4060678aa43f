// Back returns to the same place on the page. The browser would try too early, before the lists have arrived.

let wanted = history.state?.scrollY ?? null;

function remember() {
  if (wanted === null) history.replaceState({ scrollY }, "");
}

function restore() {
  if (wanted === null) return;
  scrollTo(0, wanted);
  if (!document.querySelector("[aria-busy]")) wanted = null;
}

history.scrollRestoration = "manual";
addEventListener("scrollend", remember);
addEventListener("leave", () => {
  remember();
  wanted = null;
});
addEventListener("popstate", () => {
  wanted = history.state?.scrollY ?? 0;
  requestAnimationFrame(restore);
});
addEventListener("settled", restore);
