// Each problem's winner against cuBLASLt. The list also chooses the problem for the other charts.

const kTie = 0.02;

const toneOf = (speed) => speed > 1 + kTie ? 'faster' : speed < 1 - kTie ? 'slower' : 'tie';

function problemFacts(problem) {
  if (!problem.time_us) return `none of ${counted(problem.trials, 'trial')} passed`;
  return [
    `${problem.strategy} ${timeText(problem.time_us)}${problem.raced ? '' : ' in its best trial'}`,
    problem.tflops && `${numberText(problem.tflops)} TFLOP/s`,
    problem.gbs ? `${numberText(problem.gbs)} GB/s` :
    problem.vendor_us ? `cuBLASLt ${timeText(problem.vendor_us)}${problem.vendor_remark ?? ''}` :
                        'cuBLASLt’s time unknown',
    counted(problem.trials, 'trial'),
  ].filter(Boolean).join(' · ');
}

/** Gives a function from a problem to its bar and figure, on a logarithmic scale around 1. */
function speedBars(problems) {
  const logs = problems.filter((problem) => problem.speed).map(({speed}) => Math.log(speed));
  const [low, high] = [Math.min(least(logs), -0.05), Math.max(greatest(logs), 0.05)];
  const place = (speed) => (Math.log(speed) - low) / (high - low);
  return ({speed}) => speed && [
    bar(place(1), place(speed), toneOf(speed)),
    html('span', {class: 'number figure'}, speedText(speed)),
  ];
}

function rateBars(problems) {
  const highest = greatest(problems.map((problem) => problem.tflops ?? 0));
  return ({tflops}) => tflops && [
    bar(0, tflops / highest, 'tie'),
    html('span', {class: 'number figure'}, numberText(tflops)),
  ];
}

function speedsNote(gpu, recording) {
  const unknown = gpu.problems.length - gpu.compared;
  if (gpu.compared > 0) {
    return 'cuBLASLt’s time over the winner’s in the final race. Within 2% is a tie.' +
        (unknown > 0 ? ` cuBLASLt’s time is unknown for ${counted(unknown, 'problem')}.` : '');
  }
  const why = recording ? 'a recording does not hold its times' :
                          'it was not timed when these problems were tuned';
  return `Speed against cuBLASLt is unknown: ${why}.` +
      (gpu.roofs.length > 0 ? ' The bars are TFLOP/s.' : '');
}

function drawSpeeds(gpu, recording, choose) {
  const compared = gpu.compared > 0;
  const barsOf = compared ? speedBars(gpu.problems) : rateBars(gpu.problems);
  const missing = (problem) => !problem.time_us ? 'none passed' : compared ? 'unknown' : '';
  show('speeds-title', compared ? 'Speed against cuBLASLt' : 'Best kernels');
  show('speeds-note', speedsNote(gpu, recording));
  show('speeds-rows', gpu.problems.map((problem) => html(
      'button',
      {class: 'speed', title: `${problem.name}\n${problemFacts(problem)}`,
       click: () => choose(problem)},
      html('span', {}, problem.warning && '⚠ ', problem.name),
      html('span', {class: 'note optional'}, problem.strategy),
      html('span', {class: 'note number optional'}, problem.time_us && timeText(problem.time_us)),
      barsOf(problem) || html('span', {class: 'note unknown'}, missing(problem)))));
}

function markChosenSpeed(gpu, chosen) {
  [...byId('speeds-rows').children].forEach((row, i) => {
    row.setAttribute('aria-pressed', gpu.problems[i] === chosen);
  });
}
