// Clicking a line number selects that line in the file's text.
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-line]");
  if (!link) return;
  event.preventDefault();
  const area = document.getElementById("id_text");
  const lines = area.value.split("\n");
  const index = Math.min(link.dataset.line, lines.length) - 1;
  const start = lines.slice(0, index).reduce((sum, line) => sum + line.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + lines[index].length);
  area.scrollTop = (area.scrollHeight * index) / lines.length - area.clientHeight / 2;
});
