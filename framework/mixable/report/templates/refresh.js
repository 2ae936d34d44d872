const state = document.getElementById("state");
const search = document.querySelector("input");

async function refresh() {
  const url = location.href;
  try {
    const text = await (await fetch(url, { cache: "no-store" })).text();
    const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
    if (!fresh) throw new Error("the service could not read its log");
    state.textContent = "live";
    state.className = "live";
    if (url !== location.href || !getSelection().isCollapsed) return;
    const places = [...document.querySelectorAll(".scroll")].map(box => [box.scrollLeft, box.scrollTop]);
    document.querySelector("main").replaceWith(fresh);
    document.querySelectorAll(".scroll").forEach((box, i) => box.scrollTo(...(places[i] ?? [0, 0])));
  } catch {
    state.textContent = "no answer: this may be out of date";
    state.className = "warn";
  }
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, 3000);
}
setTimeout(poll, 3000);

let typing;
search?.addEventListener("input", () => {
  history.replaceState(null, "", "?" + new URLSearchParams({ q: search.value }));
  clearTimeout(typing);
  typing = setTimeout(refresh, 250);
});
