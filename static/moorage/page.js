// The small behaviours of every page.
(() => {
  const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
  const UNITS = { year: 31536000, day: 86400, hour: 3600, minute: 60 };
  const RESPONSE_TIMEOUT_MS = 10000;

  function updateRelativeTimes() {
    for (const time of document.querySelectorAll("time[datetime]:not([data-exact])")) {
      const seconds = (new Date(time.dateTime) - Date.now()) / 1000;
      const unit = Object.keys(UNITS).find((name) => Math.abs(seconds) >= UNITS[name]);
      const text = unit ? relative.format(Math.round(seconds / UNITS[unit]), unit) : "just now";
      if (time.textContent !== text) time.textContent = text;
    }
  }
  updateRelativeTimes();
  setInterval(updateRelativeTimes, 15000);
  document.addEventListener("moorage:merged", updateRelativeTimes);

  function showError(text) {
    const toast = document.getElementById("refusal");
    toast.querySelector("span").textContent = text;
    toast.hidden = false;
  }
  document.body.addEventListener("htmx:responseError", ({ detail: { xhr } }) =>
    showError(xhr.status === 409 ? xhr.responseText : `That did not work: the console answered ${xhr.status}.`),
  );
  document.body.addEventListener("htmx:sendError", () => showError("The console cannot be reached."));

  function closeMenus(except) {
    for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu === except;
  }

  const clicks = {
    theme() {
      const root = document.documentElement.dataset;
      localStorage.setItem("theme", (root.bsTheme = root.bsTheme === "dark" ? "light" : "dark"));
    },
    navigation(button) {
      button.ariaExpanded = document.body.classList.toggle("navigation-open");
    },
    dismiss(button) {
      button.parentElement.hidden = true;
    },
    async copy(button) {
      const source = document.getElementById(button.dataset.source);
      getSelection().selectAllChildren(source); // the clipboard is closed to pages on plain HTTP
      await navigator.clipboard?.writeText(source.textContent);
      button.lastChild.textContent = navigator.clipboard ? "Copied" : "Selected";
    },
    "add-row"({ dataset: { row } }) {
      const blank = document.getElementById(`blank-${row}`);
      const numbers = [...document.getElementsByName(row)].map((input) => Number(input.value.split("-")[1]));
      blank.insertAdjacentHTML("beforebegin", blank.innerHTML.replaceAll(`${row}-NEW`, `${row}-${Math.max(-1, ...numbers) + 1}`));
      blank.previousElementSibling.querySelector("input[type=text]").focus();
    },
    "remove-row"(button) {
      const add = button.closest(".card").querySelector("[data-click=add-row]");
      button.closest("fieldset").remove();
      add.focus();
    },
  };

  document.addEventListener("click", ({ target }) => {
    closeMenus(target.closest("summary")?.closest("details.menu"));
    const button = target.closest("[data-click]");
    if (button) clicks[button.dataset.click](button);
  });
  // The second click of a double click would act again, or hit the button that has taken the first one's place.
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    const sends = button?.matches("[hx-post]") || (button?.type === "submit" && button.form?.matches("[method=post], [hx-post]"));
    if (event.detail < 2 || !sends || button.matches('[hx-sync$="queue all"]')) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });

  // A live refresh gives forms new ids. A form that is sent again before its response arrives must keep its first id.
  const sent = new WeakMap();
  document.addEventListener("submit", ({ target: form }) => {
    const id = form.elements._form;
    if (!id) return;
    const last = sent.get(form);
    if (last && performance.now() - last.at < RESPONSE_TIMEOUT_MS) id.value = last.id;
    else sent.set(form, { id: id.value, at: performance.now() });
  });

  document.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    document.querySelector("details.menu[open] summary")?.focus();
    closeMenus();
  });
  document.addEventListener("change", async ({ target }) => {
    if (!target.matches("[data-load-into]") || !target.files.length) return;
    const [file] = target.files;
    try {
      const text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
      document.getElementById(target.dataset.loadInto).value = text;
    } catch {
      target.value = "";
      showError(`${file.name} was not loaded, since it is not text in UTF-8. Save it as that.`);
    }
  });
  document.addEventListener("input", ({ target }) => target.closest(".filters, .narrowing")?.toggleAttribute("data-half-filled", true));
  document.querySelector(".is-invalid")?.focus();
})();
