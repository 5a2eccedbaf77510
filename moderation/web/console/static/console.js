// Every page works without this script. It adds the shortcuts, the blur switch and local times.
const { body } = document;
const TYPED = "textarea, select, input:not([type=radio], [type=checkbox])";

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.target.matches(TYPED)) {
    if (event.key === "Escape") event.target.blur();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.target.form.querySelector("[data-save]")?.click();
    }
    return;
  }
  // A held key would decide case after case unseen.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (body.classList.contains("no-keys")) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches(TYPED)) control.focus();
  else control.click();
});

document.addEventListener("click", (event) => {
  const said = event.target.closest(".blurred .said:not(.shown)");
  // A click made with the keyboard follows the link.
  if (said && event.detail) {
    event.preventDefault();
    said.classList.add("shown");
  }
  if (event.target.closest("[data-blur]")) {
    body.classList.toggle("blurred");
    for (const shown of document.querySelectorAll(".shown")) shown.classList.remove("shown");
  }
  const question = event.target.closest("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A second press, before the next page is there, would send the same decision again.
document.addEventListener("submit", (event) => {
  if (body.ariaBusy) event.preventDefault();
  body.ariaBusy = "true";
  setTimeout(() => (body.ariaBusy = null), 3000);
});
addEventListener("pageshow", () => (body.ariaBusy = null));

const local = new Intl.DateTimeFormat(document.documentElement.lang, {
  dateStyle: "medium",
  timeStyle: "short",
});
for (const time of document.querySelectorAll("time")) {
  time.textContent = local.format(new Date(time.dateTime));
}
for (const control of document.querySelectorAll("body:not(.no-keys) [data-key]")) {
  control.ariaKeyShortcuts = control.dataset.key;
}
