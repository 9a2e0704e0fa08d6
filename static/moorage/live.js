// Keeps #live current. The websocket brings changed rows, and says when the rest must be fetched again.
(() => {
  const live = document.getElementById("live");
  const offline = document.getElementById("offline");
  if (!live || !offline) return;

  const MIN_PAUSE_MS_LENGTH = 300;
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
      await new Promise((done) => setTimeout(done, Math.max(MIN_PAUSE_MS_LENGTH, 4 * (performance.now() - started))));
    }
    isFetching = false;
  }

  // Where many pages are open, the console says how long each must leave between the fetches that it asks for.
  const placeInTurn = Math.random();
  let turn = { at: Infinity };
  let lastTurnAt = -Infinity;

  function refreshInTurn(pauseMs) {
    const at = Math.max(lastTurnAt + pauseMs, performance.now() + pauseMs * placeInTurn);
    if (at >= turn.at) return;
    clearTimeout(turn.timer);
    const take = () => {
      [turn, lastTurnAt] = [{ at: Infinity }, performance.now()];
      refresh();
    };
    turn = { at, timer: setTimeout(take, at - performance.now()) };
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
    // A long list has got what matters as rows.
    const patience = message.rows && live.querySelector("[data-settled]") ? 4 : 1;
    if (needsMore) refreshInTurn(1000 * patience * (message.pause ?? 0));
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
  // What is read from a cluster on request has nobody to announce its changes.
  setInterval(() => live.querySelector("[data-poll]") && refresh(), POLL_MS);
})();
