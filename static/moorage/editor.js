// Completes field names and values in the YAML editor, from the schema that the cluster publishes.
(async () => {
  const editor = document.getElementById("text");
  if (!editor) return;
  const title = document.getElementById("completion-title");
  const list = document.getElementById("completions");
  // Its indent with any list dashes, its key, and what follows the key.
  const LINE = /^([ -]*)("[^"]*"|[^\s:#]*)(:(?: (.*))?)?$/;
  let schema, pending;

  const resolve = (node) => (node?.ref ? { ...schema.types[node.ref], description: node.description } : node);
  const element = (node) => (node?.items ? element(resolve(node.items)) : node);
  const child = (node, key) => resolve(Object.hasOwn(node?.properties ?? {}, key) ? node.properties[key] : node?.additionalProperties);

  // The keys that lead to a line with this indent.
  function keysAbove(lines, indent) {
    const path = [];
    for (const line of lines.toReversed()) {
      const [, lead, key, colon] = LINE.exec(line) ?? [];
      if (colon && lead.length < indent) {
        path.unshift(key.replaceAll('"', ""));
        indent = lead.length;
      }
    }
    return path;
  }

  function suggestions() {
    const lines = editor.value.slice(0, editor.selectionStart).split("\n");
    const [, lead = "", key = "", colon, value] = LINE.exec(lines.pop()) ?? [];
    const path = keysAbove(lines, lead.length);
    const parent = path.reduce((node, name) => element(child(node, name)), schema.root);
    const field = colon && child(parent, key);
    const values = field && value !== undefined && (field.enum ?? (field.type === "boolean" && [true, false]));
    if (values) {
      const matching = values.map(String).filter((each) => each.toLowerCase().startsWith(value.toLowerCase()));
      return { place: `Values of ${key}`, typed: value, entries: matching.map((name) => ({ name, text: name })) };
    }
    const typed = colon ? null : key;
    const entries = Object.keys(parent?.properties ?? {})
      .filter((name) => (colon ? name === key : name.toLowerCase().startsWith(key.toLowerCase())))
      .map((name) => {
        const node = child(parent, name);
        const below = `:\n${" ".repeat(lead.length)}`;
        const text = name + ({ object: `${below}  `, array: `${below}- ` }[node.type] ?? ": ");
        const kind = [node.type, parent.required?.includes(name) && "required"].filter(Boolean).join(", ");
        return { name, text, kind, description: node.description };
      });
    return { place: `Fields of ${path.join(".") || "the object"}`, typed, entries };
  }

  // execCommand keeps the undo history, which setting the value would lose.
  function insert(text, replacing = "") {
    editor.focus();
    editor.setSelectionRange(editor.selectionStart - replacing.length, editor.selectionEnd);
    document.execCommand("insertText", false, text);
  }

  const part = (tag, text, className = "") => Object.assign(document.createElement(tag), { textContent: text ?? "", className });

  function show() {
    const { place, typed, entries } = suggestions();
    const [first] = entries;
    pending = typed && first && first.text !== typed ? () => insert(first.text, typed) : null;
    title.textContent = place;
    list.replaceChildren(
      ...entries.map((entry) => {
        const button = part("button", "", pending && entry === first ? "first" : "");
        button.type = "button";
        button.append(part("b", entry.name), " ", part("small", entry.kind), part("span", entry.description, "note"));
        button.title = entry.description ?? "";
        button.addEventListener("click", () => (typed === null ? editor.focus() : insert(entry.text, typed)));
        const item = document.createElement("li");
        item.append(button);
        return item;
      }),
    );
  }

  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) {
      const line = editor.value.slice(0, editor.selectionStart).split("\n").pop();
      insert(`\n${" ".repeat(/^ *(- +)*/.exec(line)[0].length + (/:( [|>]-?)?$/.test(line) ? 2 : 0))}`);
    } else if (event.key === "Tab" && !event.shiftKey && pending) pending(); // otherwise Tab leaves, as everywhere
    else if (event.key === " " && event.ctrlKey) list.querySelector("button")?.focus();
    else return;
    event.preventDefault();
  });
  list.addEventListener("keydown", (event) => {
    const item = event.target.closest("li");
    const next = { ArrowDown: item.nextElementSibling?.firstChild, ArrowUp: item.previousElementSibling?.firstChild, Escape: editor }[event.key];
    if (!next) return;
    next.focus();
    event.preventDefault();
  });

  const answer = await fetch(editor.dataset.schema).catch(() => null);
  schema = answer?.ok && (await answer.json());
  if (!schema?.root?.properties) {
    title.textContent = "The cluster gave no schema for this kind";
    return;
  }
  for (const name of ["input", "keyup", "click"]) editor.addEventListener(name, show);
  show();
})();
