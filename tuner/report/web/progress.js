// The best time so far, over every trial of one problem.

const kProgressWords = {
  seconds: ['seconds of tuning', 'Each dot is a trial. Other problems share these seconds.'],
  trials: ['trials', 'Each dot is a trial. When they were measured is unknown.'],
  random_trials: [
    'trials, in random order',
    'The order of the trials is unknown. This is the median of a random search among them.',
  ],
};

/** One path of round dots, at most one on each pixel, so that 50,000 trials draw at once. */
function trialDots(search, chart, bestUs) {
  const dots = new Set();
  search.at.forEach((at, row) => {
    const us = search.time_us[row];
    if (us > 0) dots.add(`M${Math.round(chart.x(at))} ${Math.round(chart.y(bestUs / us))}h0`);
  });
  return [...dots].join('');
}

function drawProgress(problem) {
  const {axis, best, end} = problem.progress;
  const [label, note] = kProgressWords[axis];
  const dotted = problem.searches.filter((search) => search.at.length > 0);
  show('progress-legend', legend(dotted.map((search) => search.strategy)));
  if (best.length === 0) {
    show('progress-chart');
    show('progress-note', problem.trials > 0 ? 'No trial passed.' : 'No trials are stored.');
    return;
  }

  const bestUs = best.at(-1).time_us;
  const last = Math.max(end, 1);
  const chart = plot('progress-chart', {
    xAxis: axis === 'random_trials' ? logAxis(1, Math.max(last, 10), label) :
                                      linearAxis(last, label),
    yAxis: linearAxis(1, 'share of the best speed', percentText),
    height: 230,
  });
  const steps = best.map((step) => `H${chart.x(step.at)}V${chart.y(bestUs / step.time_us)}`);
  const first = `M${chart.x(best[0].at)} ${chart.y(bestUs / best[0].time_us)}`;
  chart.add(
      dotted.map((search, i) => svg(
          'path', {class: 'trials', style: seriesStyle(i), d: trialDots(search, chart, bestUs)})),
      svg('path', {class: 'bold', d: `${first}${steps.join('')}H${chart.x(last)}`}));
  show('progress-note', note);
}
