// Adds and removes the rows of a key and value input. Used by the admin too.
document.addEventListener("click", ({ target }) => {
  const pairs = target.closest(".pairs");
  if (target.closest(".pairs-add")) {
    const blank = pairs.querySelector("template");
    const row = blank.content.firstElementChild.cloneNode(true);
    blank.before(row);
    row.querySelector("input").focus();
  } else if (target.closest(".pairs-remove")) {
    target.closest(".pairs-row").remove();
    pairs.querySelector(".pairs-add").focus();
  }
});
