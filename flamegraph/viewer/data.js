// Reads what data.c embedded for the whole picture.
/* exported settings, graph, OMITTED, attributesOf, forEachRow, sum */
"use strict";

const graph = document.querySelector("graph");
const attributesOf = (element) => Object.fromEntries([...element.attributes].map((a) => [a.name, a.value]));
const numbers = [...graph.querySelector("settings").attributes].map((a) => [a.name, Number(a.value)]);
const settings = { ...Object.fromEntries(numbers), ...attributesOf(graph.querySelector("words")) };

// Stands for the frames that did not fit in the file.
const OMITTED = { name: "[omitted]", ...attributesOf(graph.querySelector("root")) };

const sum = (list, valueOf) => list.reduce((total, item) => total + valueOf(item), 0);

// Gives `use` the numbers on each line of a table, which may be absent.
function forEachRow(table, use) {
  for (const line of table?.textContent.split("\n") ?? []) {
    if (line) use(line.split(" ").map(Number));
  }
}
