// Finds and makes elements. Names and dumps are untrusted: they reach the page only as text nodes
// and attribute values.
/* exported ui, addHtml, addSvg, say, setPressed, setLink, clamp, sumOf */

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

function addElement(namespace, parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(namespace, tag));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

const addHtml = (...parts) => addElement("http://www.w3.org/1999/xhtml", ...parts);
const addSvg = (...parts) => addElement("http://www.w3.org/2000/svg", ...parts);

// Writing the same text again would drop the user's selection of it, and have it read aloud again.
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = text === "";
}

const setPressed = (button, isPressed) => button.setAttribute("aria-pressed", isPressed);

function setLink(link, url, fileName) {
  if (url) Object.assign(link, { href: url, download: fileName });
  else link.removeAttribute("href");
}
