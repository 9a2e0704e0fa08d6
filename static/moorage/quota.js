// Has the server redraw the quota editor after each keystroke, so that its hints are the write path's own sums.
(() => {
  const editor = document.querySelector(".quota");
  const form = editor.closest("form");
  let asking;

  async function redraw() {
    const body = new URLSearchParams(new FormData(form));
    body.delete("_form"); // this is no sending of the form
    const answer = await fetch(location.href, {
      method: "POST",
      body,
      headers: { "X-Quota-Preview": "true" },
      signal: asking.signal,
    });
    if (answer.ok && !answer.redirected) Idiomorph.morph(editor, (await answer.text()).trim(), { ignoreActiveValue: true });
  }

  form.addEventListener("input", ({ target }) => {
    if (!editor.contains(target) && !target.matches("select")) return;
    asking?.abort(); // its answer would undo what was typed since
    asking = new AbortController();
    redraw().catch(() => {}); // saving checks it all again
  });
})();
