// Chooses the page from the address, and keeps it fresh while it is in view.
//
// A page is an async function of the name in its path and its query. It returns its `title`, its
// `content`, and optionally `refresh`, which is called at once and then every two seconds.

import { Refused } from "./api.js";
import { h } from "./dom.js";
import { explain } from "./parts.js";
import { changesPage } from "./pages/changes.js";
import { incidentPage } from "./pages/incident.js";
import { incidentsPage } from "./pages/incidents.js";
import { overviewPage } from "./pages/overview.js";
import { silencesPage } from "./pages/silences.js";
import { thresholdPage } from "./pages/threshold.js";
import { whyPage } from "./pages/why.js";

const REFRESH_MS = 2000;
const PAGES = new Map([
  ["", overviewPage],
  ["incidents", incidentsPage],
  ["incidents/", incidentPage],
  ["monitors/", thresholdPage],
  ["silences", silencesPage],
  ["why", whyPage],
  ["changes", changesPage],
]);
const main = document.getElementById("page");
let visit = 0;

function showLink(error) {
  const link = document.getElementById("link");
  const words = !error ? "live" : error instanceof Refused ? "waiting" : "offline";
  if (link.textContent !== words) link.textContent = words;
  link.className = `state ${error ? "bad" : "good"}`;
  link.title = error ? explain(error) : "";
  main.classList.toggle("stale", words === "offline");
}

async function load() {
  const address = new URL(location.hash.slice(1) || "/", "http://console");
  const [, part, name] = address.pathname.split("/");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${part === "monitors" ? "" : part}` ? "page" : null;
  }
  const open = PAGES.get(name ? `${part}/` : part) ?? overviewPage;
  const page = await open(decodeURIComponent(name ?? ""), Object.fromEntries(address.searchParams));
  await page.refresh?.();
  return page;
}

function show({ title, content }) {
  document.title = `${title} · oddwatch`;
  main.replaceChildren(h(".page", null, content));
  if (visit > 1) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function navigate() {
  const mine = ++visit;
  let page = null;
  while (mine === visit) {
    try {
      if (!page) {
        page = await load();
        if (mine === visit) show(page);
      } else if (!document.hidden) await page.refresh?.();
      showLink(null);
    } catch (error) {
      if (!page && mine === visit) show({ title: "Problem", content: h("p.empty", null, explain(error)) });
      showLink(error);
    }
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = localStorage.theme = theme;
}

document.getElementById("theme").onclick = () => {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = localStorage.theme ? localStorage.theme === "dark" : prefersDark;
  setTheme(isDark ? "light" : "dark");
};
setTheme(localStorage.theme);
addEventListener("hashchange", navigate);
navigate();
