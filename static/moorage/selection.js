// Ticked rows, and the bar that acts on them. The ticks are kept here, since a live merge replaces what the page shows.
(() => {
  const picked = new Set();
  const boxes = () => [...document.querySelectorAll(".card:has(> .selection) tbody .pick")];

  function show() {
    const bar = document.getElementById("selection");
    if (!bar) return;
    const all = boxes();
    for (const box of all) box.checked = picked.has(box.value);
    const ticked = all.filter((box) => box.checked);
    const head = document.getElementById("pick-all");
    if (head) {
      head.checked = ticked.length > 0 && ticked.length === all.length;
      head.indeterminate = ticked.length > 0 && !head.checked;
    }
    bar.hidden = ticked.length === 0;
    bar.querySelector("[data-count]").textContent = `${ticked.length} selected`;
    const offered = new Set(ticked.flatMap((box) => box.dataset.offers?.split(" ") ?? []));
    for (const button of bar.querySelectorAll("[data-needs]")) button.disabled = !offered.has(button.dataset.needs);
  }

  document.addEventListener("change", ({ target }) => {
    if (!target.matches(".pick")) return;
    for (const box of target.id === "pick-all" ? boxes() : [target]) picked[target.checked ? "add" : "delete"](box.value);
    show();
  });
  document.addEventListener("reset", ({ target }) => {
    if (target.id !== "selection") return;
    picked.clear();
    show();
    document.getElementById("pick-all")?.focus();
  });
  document.addEventListener("moorage:merged", show);
  addEventListener("pageshow", () => {
    for (const box of boxes()) if (box.checked) picked.add(box.value); // as the browser restores them after Back
    show();
  });
})();
