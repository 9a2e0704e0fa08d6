// The server redraws the quota editor after each keystroke, so that its hints use the same sums as validation.
(() => {
  const editor = document.querySelector(".quota");
  if (!editor) return; // a project's owner edits only its people
  const form = editor.closest("form");
  let request;

  async function redraw() {
    const body = new URLSearchParams(new FormData(form));
    body.delete("_form"); // a preview is not a submission
    const answer = await fetch(location.href, {
      method: "POST",
      body,
      headers: { "X-Quota-Preview": "true" },
      signal: request.signal,
    });
    if (answer.ok && !answer.redirected) Idiomorph.morph(editor, (await answer.text()).trim(), { ignoreActiveValue: true });
  }

  form.addEventListener("input", ({ target }) => {
    if (!editor.contains(target) && !target.matches("select")) return;
    request?.abort(); // its answer would undo what was typed since
    request = new AbortController();
    redraw().catch(() => {}); // saving checks it all again
  });
})();
