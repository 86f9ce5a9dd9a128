// Uses a replay's controls as a person would, and notes what happens. test_replay.py runs it with `player` ready.
const found = {}, { map, grid } = player.panels[0];
const wait = (ms) => new Promise((wake) => setTimeout(wake, ms));
const pictures = () => [...document.querySelectorAll("canvas")].map((canvas) => canvas.toDataURL());
const press = (key, more) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, ...more }));
const scrub = (value) => Object.assign(byId("scrub"), { value }).dispatchEvent(new Event("input"));
const point = (canvas, kind, x, y, buttons = 1) => {
  const { left, top } = canvas.getBoundingClientRect();
  canvas.dispatchEvent(new PointerEvent(`pointer${kind}`, { clientX: left + x, clientY: top + y, buttons }));
};

found.opened = byId("clock").textContent;
const opening = pictures();
scrub(70);
found.scrubbed = byId("clock").textContent;
found.redrawnByScrubbing = pictures().map((picture, k) => picture !== opening[k]);
found.links = grid.radio.links(70).map((link) => [link.sender, link.subchannels, grid.radio.receivers(link).map((one) => one.node)]);
await wait(500);
found.address = location.hash;

byId("play").click();
await wait(2000);
press(" ");
const paused = (found.afterTwoSeconds = player.slot);
await wait(1000);
found.staysPaused = player.slot === paused;

scrub(70);
found.stepped = [["ArrowRight"], ["ArrowLeft", { shiftKey: true }], ["Home"]].map((key) => (press(...key), player.slot));
for (const key of "]]]] ") press(key);
await wait(1500);
found.atTheEnd = [player.slot, byId("play").textContent];
point(grid.canvas, "down", grid.x(25.5), 50);
found.gridClicked = player.slot;
scrub(40);
found.sameOnReturning = pictures().join() === opening.join();

const scale = map.along;
press("+");
found.zoomed = player.panels.map((panel) => +(panel.map.along / scale).toFixed(6));
press("0");
const station = map.at.get(35);
point(map.canvas, "down", 20, 20);
point(map.canvas, "move", 70, 50);
point(map.canvas, "up", 70, 50);
found.dragged = map.at.get(35).map((at, axis) => Math.round(at - station[axis]));
point(map.canvas, "move", ...map.at.get(35), 0);
found.hovered = byId("tip").textContent;
for (const kind of ["down", "up"]) point(map.canvas, kind, ...map.at.get(35));
found.followed = [map.width, map.height].map((size, axis) => Math.round(map.at.get(35)[axis] - size / 2));
press("0");
found.viewReset = pictures().join() === opening.join();
return found;
