// Reads the study and draws the page. The address may end in #problem=NAME&theme=dark.

const gpuName = (gpu) => gpu.name || gpu.arch || 'Unnamed GPU';

function drawHeader(study, gpu) {
  document.title = `${gpuName(gpu)} · tilesmith report${study.recording ? ' of a recording' : ''}`;
  byId('recording').hidden = !study.recording;
  show('title', gpuName(gpu));
  show('origin', [
    gpu.arch,
    gpu.sm_count && `${gpu.sm_count} SMs`,
    `from the ${study.recording ? 'recording' : 'cache'} “${study.source}”`,
    gpu.stale && `left out: ${counted(gpu.stale, 'trial')} of older sources`,
  ].filter(Boolean).join(' · '));

  const total = (figure, label, tone = '') =>
      html('div', {}, html('dt', {}, label), html('dd', {class: tone}, figure));
  show('totals',
       gpu.compared > 0 && total(
           speedText(gpu.median_speed),
           `as fast as cuBLASLt (median of ${countText(gpu.compared)})`,
           toneOf(gpu.median_speed)),
       gpu.compared > 1 && [
         total(`${speedText(gpu.slowest)} to ${speedText(gpu.fastest)}`, 'slowest to fastest'),
         total(speedText(gpu.speed), 'geometric mean'),
       ],
       total(countText(gpu.problems.length), gpu.problems.length === 1 ? 'problem' : 'problems'),
       total(countText(gpu.trials), gpu.trials === 1 ? 'trial' : 'trials'),
       total(countText(gpu.failed), 'failed'),
       gpu.tuning_s && total(durationText(gpu.tuning_s), 'of tuning'));
}

function drawSearch(problem, index) {
  byId('strategy').hidden = problem.searches.length === 0;
  offer('strategy', problem.searches.map((search) => search.strategy), index,
        (other) => drawSearch(problem, other));
  drawHeatMap(problem.searches[index]);
  drawParameters(problem, problem.searches[index]);
}

function drawProblem(gpu, problem) {
  const choose = (other) => drawProblem(gpu, other);
  markChosenSpeed(gpu, problem);
  offer('problem-choice', gpu.problems.map(({name}) => name), gpu.problems.indexOf(problem),
        (index) => choose(gpu.problems[index]));
  show('problem-facts', problemFacts(problem));
  show('problem-warning', problem.warning && `⚠ In the final race, ${problem.warning}.`);
  byId('problem-warning').hidden = !problem.warning;
  drawSearch(problem, 0);
  // These two are drawn in pixels, so that their text keeps its size.
  window.onresize = () => {
    drawRoofline(gpu, problem, choose);
    drawProgress(problem);
  };
  window.onresize();
}

function drawGpu(study, index, wantedProblem) {
  const gpu = study.gpus[index];
  gpu.problems.sort((a, b) => (b.speed ?? 0) - (a.speed ?? 0) || (b.tflops ?? 0) - (a.tflops ?? 0));
  byId('gpu').hidden = study.gpus.length === 1;
  offer('gpu', study.gpus.map(gpuName), index, (other) => drawGpu(study, other, wantedProblem));
  document.body.classList.toggle('few', gpu.problems.length < 8);
  drawHeader(study, gpu);
  drawSpeeds(gpu, study.recording, (problem) => drawProblem(gpu, problem));
  drawFailures(gpu);
  const mostTried = gpu.problems.reduce((a, b) => b.trials > a.trials ? b : a);
  drawProblem(gpu, gpu.problems.find(({name}) => name === wantedProblem) ?? mostTried);
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  show('theme', dark ? 'Light' : 'Dark');
  byId('theme').onclick = () => setTheme(!dark);
}

function drawPage() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  setTheme(wanted.has('theme') ? wanted.get('theme') === 'dark' :
                                 matchMedia('(prefers-color-scheme: dark)').matches);
  drawGpu(JSON.parse(byId('study').textContent), 0, wanted.get('problem'));
}

document.addEventListener('DOMContentLoaded', drawPage);
window.addEventListener('hashchange', drawPage);  // An edit after the # reloads nothing.
