// The slider over training, and the table that the reader plays. boards.py makes their data.
// A user's names go into the page only as textContent.
const ARROWS = { up: "↑", right: "→", down: "↓", left: "←" };
const SQUARE_COLOURS = { G: "#7fd1b0", H: "#37404a", "#": "#9a9a9a" };
const FLOOR = "#f4f8fc";

function short(value) {
  return String(Number(value.toPrecision(4)));
}

// Fill a board with a square for each state, and return the squares.
function laySquares(board, grid) {
  const columns = grid[0].length;
  board.style.setProperty("--columns", columns);
  board.style.maxWidth = `min(${72 * columns}px, ${440 * columns / grid.length}px)`;
  return [...grid.join("")].map(letter => {
    const square = board.appendChild(document.createElement("div"));
    square.dataset.letter = letter;
    square.style.background = SQUARE_COLOURS[letter] ?? FLOOR;
    if ("GH".includes(letter)) {
      square.textContent = letter;
      square.style.color = "white";
    }
    return square;
  });
}

function showLearning(place, data) {
  const squares = laySquares(place.querySelector(".board"), data.grid);
  const slider = place.querySelector("input");
  // One scale for all of training, so that a colour means the same at every point.
  const known = data.values.flat().filter(value => value !== null);
  const low = Math.min(...known);
  const high = Math.max(...known);
  function draw() {
    const point = Number(slider.value);
    squares.forEach((square, state) => {
      const value = data.values[point][state];
      if (value === null) return;
      const share = (value - low) / (high - low || 1);
      square.style.background = `color-mix(in srgb, #6baed6 ${100 * share}%, #f7fbff)`;
      square.textContent = ARROWS[data.directions[data.actions[point][state]]] ?? "?";
      square.title = short(value);
    });
    const scale = `The blues run from a value of ${short(low)} to ${short(high)}.`;
    place.querySelector("output").textContent = `${data.captions[point]} ${scale}`;
  }
  slider.max = data.captions.length - 1;
  slider.value = slider.max;
  slider.oninput = draw;
  draw();
}

// Draw one of the places from first up to stop, by its chance.
function sample(chances, first, stop) {
  let left = Math.random();
  let lastPossible = first;
  for (let place = first; place < stop; place++) {
    if (chances[place] > 0) lastPossible = place;
    left -= chances[place];
    if (left < 0) return place;
  }
  return lastPossible;
}

function showGame(place, table) {
  const squares = table.grid ? laySquares(place.querySelector(".board"), table.grid) : [];
  const returns = [];
  let episode;
  const cellOf = action => episode.state * table.actions.length + action;
  const isLegal = action => table.offsets[cellOf(action) + 1] > table.offsets[cellOf(action)];

  const buttons = table.actions.map((name, action) => {
    const button = place.querySelector(".actions").appendChild(document.createElement("button"));
    button.textContent = table.grid ? ARROWS[name] : name;
    button.ariaLabel = name;
    button.onclick = () => act(action);
    return button;
  });

  function begin() {
    episode = { state: sample(table.start, 0, table.start.length), steps: 0, total: 0, reward: null, isOver: false };
    draw();
  }

  function act(action) {
    if (episode.isOver || !isLegal(action)) return;
    const outcome = sample(table.probability, table.offsets[cellOf(action)], table.offsets[cellOf(action) + 1]);
    episode.reward = table.reward[outcome];
    episode.total += table.gamma ** episode.steps * episode.reward;
    episode.steps += 1;
    episode.state = table.next_state[outcome];
    const isStuck = !table.actions.some((_, next) => isLegal(next));
    episode.isOver = table.terminated[outcome] || episode.steps >= table.horizon || isStuck;
    if (episode.isOver) returns.push(episode.total);
    draw();
    place.focus({ preventScroll: true });  // a button that is disabled would take the keys with it
  }

  function draw() {
    const seen = table.seen[episode.state];
    squares.forEach((square, state) => square.classList.toggle("here", state === seen));
    buttons.forEach((button, action) => button.disabled = episode.isOver || !isLegal(action));
    const now = [episode.isOver ? `The episode ended at step ${episode.steps}.` : `Step ${episode.steps}.`];
    if (!table.grid && !episode.isOver) now.push(`The state is ${table.states?.[seen] ?? seen}.`);
    if (episode.reward !== null) now.push(`The last reward was ${short(episode.reward)}.`);
    const scores = [`Your ${table.gamma < 1 ? "discounted " : ""}return is ${short(episode.total)}.`];
    if (returns.length > 1) {
      const mean = returns.reduce((sum, each) => sum + each) / returns.length;
      scores.push(`Your mean over ${returns.length} episodes is ${short(mean)}.`);
    }
    place.querySelector(".now").textContent = now.join(" ");
    place.querySelector(".scores").textContent = [...scores, table.known].join(" ");
  }

  place.querySelector(".again").onclick = begin;
  place.onkeydown = event => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const byArrow = table.actions.indexOf(event.key.replace("Arrow", "").toLowerCase());
    const action = event.key.startsWith("Arrow") ? byArrow : "123456789".indexOf(event.key);
    if (event.key === "n") begin();
    else if (action >= 0 && action < table.actions.length) act(action);
    else return;
    event.preventDefault();
  };
  begin();
}

document.querySelectorAll(".learning").forEach(place => showLearning(place, JSON.parse(place.dataset.learning)));
document.querySelectorAll(".game").forEach(place => showGame(place, JSON.parse(place.dataset.game)));
