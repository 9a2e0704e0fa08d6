// Keeps #live current. The websocket brings changed rows, and says when the rest must be fetched again.
(() => {
  const live = document.getElementById("live");
  const offline = document.getElementById("offline");
  if (!live || !offline) return;

  const MIN_PAUSE_MS = 300;
  const POLL_MS = 2000;
  const ACCESS_LOST = 4403;

  const keepWhatTheUserDid = {
    ignoreActiveValue: true,
    callbacks: {
      beforeAttributeUpdated: (name) => name !== "open",
      beforeNodeMorphed(old, fresh) {
        if (old.tagName === "TIME" && old.dateTime === fresh.dateTime) return false;
        if (old.matches?.("[data-half-filled]")) return false;
        // A pushed row and a fetched page can overtake each other.
        return !(old.id && old.id === fresh.id && Number(old.dataset.revision) > Number(fresh.dataset.revision));
      },
    },
  };

  function merge(element, content, morphStyle) {
    Idiomorph.morph(element, content, { ...keepWhatTheUserDid, morphStyle });
    htmx.process(element);
  }

  const announce = () => document.dispatchEvent(new Event("moorage:merged"));

  let isFetching = false;
  let isStale = false;

  async function refresh() {
    isStale = true;
    if (isFetching || document.hidden) return;
    isFetching = true;
    while (isStale) {
      isStale = false;
      const started = performance.now();
      await fetchAndMerge().catch(() => {}); // a reconnect refreshes again
      // A slow page is fetched less often, so that open pages never crowd out the console.
      await new Promise((done) => setTimeout(done, Math.max(MIN_PAUSE_MS, 4 * (performance.now() - started))));
    }
    isFetching = false;
  }

  // When many pages are open, the console tells each one the least time to leave between its refreshes.
  const jitter = Math.random();
  let scheduled = { at: Infinity };
  let lastRefreshAt = -Infinity;

  function scheduleRefresh(pauseMs) {
    const at = Math.max(lastRefreshAt + pauseMs, performance.now() + pauseMs * jitter);
    if (at >= scheduled.at) return;
    clearTimeout(scheduled.timer);
    const run = () => {
      scheduled = { at: Infinity };
      lastRefreshAt = performance.now();
      refresh();
    };
    scheduled = { at, timer: setTimeout(run, at - performance.now()) };
  }

  async function fetchAndMerge() {
    const answer = await fetch(location.href, { headers: { "HX-Request": "true" } });
    if (answer.status === 404) location.assign(live.querySelector("[data-when-gone]")?.dataset.whenGone ?? "/");
    else if (answer.headers.has("HX-Refresh")) location.reload();
    else if (answer.ok) {
      merge(live, await answer.text(), "innerHTML");
      announce();
    }
  }

  document.body.addEventListener("htmx:wsBeforeMessage", (event) => {
    event.preventDefault();
    const message = JSON.parse(event.detail.message);
    const parsed = document.createElement("template");
    parsed.innerHTML = message.rows;
    let needsMore = message.refresh || live.querySelector("[data-summary]") !== null;
    for (const row of [...parsed.content.children]) {
      const shown = document.getElementById(row.id);
      if (shown) merge(shown, row, "outerHTML");
      else needsMore ||= live.querySelector("[data-settled]") === null;
    }
    if (message.rows) announce();
    // A long list has already received its changes as rows, so its refresh can wait longer.
    const slowdown = message.rows && live.querySelector("[data-settled]") ? 4 : 1;
    if (needsMore) scheduleRefresh(1000 * slowdown * (message.pause ?? 0));
  });

  htmx.config.wsReconnectDelay = (tries) => Math.min(500 * 2 ** tries, 4000) * (0.75 + Math.random() / 2);
  document.body.addEventListener("htmx:wsOpen", () => {
    offline.hidden = true;
    live.dataset.connected = "true";
    refresh(); // for whatever happened before the socket opened
  });
  document.body.addEventListener("htmx:wsClose", ({ detail }) => {
    offline.hidden = false;
    delete live.dataset.connected;
    if (detail.event.code === ACCESS_LOST) refresh();
  });
  document.addEventListener("visibilitychange", () => isStale && refresh());
  document.body.addEventListener("htmx:afterRequest", refresh);
  // Data that is read from a cluster on request sends no notifications, so it is polled.
  setInterval(() => live.querySelector("[data-poll]") && refresh(), POLL_MS);
})();
