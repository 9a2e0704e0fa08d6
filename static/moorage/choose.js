// Inputs whose choice changes the form. Used by the admin too.
(() => {
  // A redrawn form came from a POST. Reload and Back should GET it from its own URL.
  const redrawn = document.querySelector("form[data-redraws]");
  if (redrawn && redrawn.getAttribute("action") !== location.pathname + location.search) {
    history.replaceState(null, "", redrawn.getAttribute("action"));
  }

  // After Back, the browser restores the new choice beside the old choice's inputs, so reset it.
  addEventListener("pageshow", () => {
    for (const option of document.querySelectorAll("[data-parameter] option")) option.selected = option.defaultSelected;
  });

  document.addEventListener("change", ({ target }) => {
    if (!target.matches("[data-parameter]")) return;
    if (target.form?.matches("[data-redraws]")) {
      const redraw = Object.assign(document.createElement("input"), { type: "hidden", name: "_redraw", value: target.dataset.parameter });
      target.form.append(redraw);
      HTMLFormElement.prototype.submit.call(target.form);
      redraw.remove();
      return;
    }
    const query = new URLSearchParams(location.search);
    query.set(target.dataset.parameter, target.value);
    for (const name of ["name", "description"]) {
      if (target.form?.elements[name]?.value) query.set(name, target.form.elements[name].value);
    }
    location.search = query;
  });

  // A setting with choices keeps its text input, which the form sends. A select with the provider's values covers it.
  const OTHER = "\u0001";
  const credential = document.querySelector("[data-picks-with]");
  const inputs = [...document.querySelectorAll("[data-picks]")];
  const tenant = credential?.form.dataset.tenant;
  if (!tenant || !inputs.length) return;

  function offer(input, { choices = [], error = "" } = {}) {
    const picker = document.getElementById(`${input.id}-picker`) ?? addPicker(input);
    const options = choices.map(({ value, label }) => new Option(label, value));
    if (!choices.some(({ value }) => value === input.value)) options.unshift(new Option(input.value || "Default", input.value));
    picker.replaceChildren(...options, new Option("Type another…", OTHER));
    picker.value = input.value;
    show(input, picker, choices.length > 0);
    picker.nextElementSibling.textContent = error && `The list could not be fetched. ${error}`;
  }

  function show(input, picker, asList) {
    [picker.hidden, input.hidden] = [!asList, asList];
    input.closest("div").querySelector("label").htmlFor = asList ? picker.id : input.id;
  }

  function addPicker(input) {
    const picker = Object.assign(document.createElement("select"), { id: `${input.id}-picker`, className: "form-select" });
    picker.addEventListener("change", () => {
      if (picker.value === OTHER) {
        show(input, picker, false);
        input.select();
      } else {
        input.value = picker.value;
        load();
      }
    });
    input.after(picker, Object.assign(document.createElement("div"), { className: "field-error" }));
    return picker;
  }

  let latest;
  async function load() {
    latest?.abort();
    if (!credential.value) return inputs.forEach((input) => offer(input));
    latest = new AbortController();
    const body = new URLSearchParams(inputs.map((input) => [input.dataset.picks, input.value]));
    body.set("csrfmiddlewaretoken", credential.form.elements.csrfmiddlewaretoken.value);
    try {
      const url = `/cloudcredentials/${credential.value}/choices/?tenant=${tenant}`;
      const answer = await fetch(url, { method: "POST", body, signal: latest.signal });
      const found = await answer.json();
      inputs.forEach((input) => offer(input, found[input.dataset.picks]));
    } catch (error) {
      if (error.name !== "AbortError") inputs.forEach((input) => offer(input, { error: "The console did not answer." }));
    }
  }

  for (const each of [credential, ...inputs]) each.addEventListener("change", load);
  load();
})();
