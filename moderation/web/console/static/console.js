// Every page works without this script. It adds the shortcuts, the switches and local times.
const { body } = document;
const TYPED = "textarea, select, input:not([type=radio], [type=checkbox])";
const preferences = document.getElementById("preferences");
body.classList.add("script");

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.target.matches(TYPED)) {
    if (event.key === "Escape") event.target.blur();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.target.form.querySelector("[data-save]")?.click();
    }
    return;
  }
  if (event.key === "Enter" && event.target.matches(".decide input")) event.preventDefault();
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
  if (event.target.closest("[data-blur]")) switchBlur();
  if (event.target.closest("[data-pictures]")) switchPictures();
  if (event.target.closest("[data-back]")) history.back();
  const tick = event.target.closest("[data-tick]")?.dataset.tick;
  if (tick) {
    for (const box of wave) box.checked = tick === "all";
    keep();
  }
  countTicks();
  const question = event.target.closest("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

function switchBlur() {
  preferences.elements.blur.checked = body.classList.toggle("blurred");
  for (const shown of document.querySelectorAll(".shown")) shown.classList.remove("shown");
  const sent = new URLSearchParams(new FormData(preferences));
  fetch(preferences.action, { method: "POST", body: sent, redirect: "manual", keepalive: true });
}

function switchPictures() {
  const open = Boolean(document.querySelector(".attached details:not([open])"));
  for (const picture of document.querySelectorAll(".attached details")) picture.open = open;
}

const wave = document.querySelectorAll(".wave [type=checkbox]");
function countTicks() {
  const count = document.querySelector(".wave output");
  if (count) count.value = [...wave].filter((box) => box.checked).length;
}

// A second press, before the next page is there, would send the same decision again.
document.addEventListener("submit", (event) => {
  if (body.ariaBusy) event.preventDefault();
  body.ariaBusy = "true";
  setTimeout(() => (body.ariaBusy = null), 3000);
});
addEventListener("pageshow", () => {
  body.ariaBusy = null;
  countTicks();
});

// Saving the preferences loads the page again, so what was typed and ticked waits in the tab.
const fields = document.querySelectorAll(
  "main :is(textarea, select, [data-keep], input:not([type=hidden], [type=password]))",
);
const isTicked = (field) => field.matches("[type=checkbox], [type=radio]");
const placeOf = (field) => [...field.form.elements].filter(({ name }) => name === field.name).indexOf(field);
const keyOf = (field) => [field.form.id, field.name, isTicked(field) ? field.value : placeOf(field)].join(" ");
const filledIn = () => [...fields].map((field) => [keyOf(field), isTicked(field) ? field.checked : field.value]);
function fillIn(kept) {
  const typed = new Map(kept);
  for (const field of fields) {
    if (isTicked(field)) field.checked = typed.get(keyOf(field)) ?? false;
    else field.value = typed.get(keyOf(field)) ?? field.value;
  }
}
preferences.addEventListener("submit", () => {
  const page = new URL(preferences.action).searchParams.get("back").split("?")[0];
  sessionStorage.setItem("draft", JSON.stringify({ page, typed: filledIn() }));
});
const draft = JSON.parse(sessionStorage.getItem("draft"));
sessionStorage.removeItem("draft");
if (draft?.page === location.pathname) fillIn(draft.typed);

// Going back to the answer to a form is an error, and a browser puts ticks back by their position,
// which may hold another post by then. So these pages keep their fields in the history themselves.
const ownForm = document.querySelector("main.case .decide, main.try form");
const keep = () => history.replaceState(filledIn(), "", location.href);
if (ownForm) {
  ownForm.autocomplete = "off";
  const [{ type }] = performance.getEntriesByType("navigation");
  if (history.state && type !== "navigate") fillIn(history.state);
  ownForm.addEventListener("input", keep);
  keep();
}
countTicks();

for (const warning of document.querySelectorAll("[data-insecure]")) warning.hidden = isSecureContext;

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
