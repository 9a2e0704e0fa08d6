// The search box, which / and Ctrl+K open on every page.
(() => {
  const finder = document.getElementById("finder");
  const input = finder.querySelector("input");
  const results = finder.querySelector("[data-results]");
  const status = finder.querySelector("[role=status]");
  const PAUSE_MS = 120;
  let timer, latest, shown;

  async function suggest() {
    clearTimeout(timer);
    latest?.abort();
    latest = new AbortController();
    const q = input.value;
    try {
      const options = { signal: latest.signal, headers: { "HX-Request": "true" } };
      const answer = await fetch(`/search/?${new URLSearchParams({ q, suggest: "" })}`, options);
      if (answer.headers.has("HX-Refresh")) return location.reload();
      if (!answer.ok) throw new Error(answer.statusText);
      results.innerHTML = await answer.text();
      shown = q;
      const count = results.querySelectorAll("b").length;
      status.textContent = `${count} result${count === 1 ? "" : "s"}`;
    } catch (error) {
      if (error.name === "AbortError") return;
      results.replaceChildren();
      status.textContent = "The console did not answer.";
    }
  }

  function open(event) {
    event.preventDefault();
    if (!finder.open) finder.showModal();
    input.select();
    suggest();
  }

  document.getElementById("open-finder").addEventListener("click", open);
  document.addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    // A terminal is a textarea, and has its own use for Ctrl+K.
    if (key === "k" && (ctrlKey || metaKey) && !target.closest("textarea")) open(event);
    if (key === "/" && !(ctrlKey || metaKey || altKey) && !target.closest("input:not([type=checkbox]), textarea, select")) open(event);
  });
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, PAUSE_MS);
  });
  input.form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (shown !== input.value) await suggest(); // Enter must not open a hit for what was typed before
    if (shown === input.value && results.querySelector("b")) results.querySelector("a").click();
  });
  finder.addEventListener("keydown", (event) => {
    const stops = [input, ...results.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      // From the input, the first hit is the one that is marked already.
      const from = stops.indexOf(document.activeElement) || (step > 0 && stops.length > 2 ? 1 : 0);
      stops.at((from + step) % stops.length).focus();
    } else if (event.key.length === 1 || event.key === "Backspace") {
      input.focus();
    }
  });
  finder.addEventListener("click", ({ target }) => target === finder && finder.close());
})();
