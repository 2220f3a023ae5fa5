// Exact inference in the browser, by running the elimination plan from network/page.py.
// The forward pass is variable elimination in log space, so nothing underflows. The backward pass gives every posterior.
// Evidence is a Map from a variable's index to a state's code (its index), or to SOFT for the variable's likelihoods.
// A slot is the index of a factor: the CPTs, the utilities, the evidence vectors, and then each step's result.
"use strict";

const SOFT = -1;
const TIE_TOLERANCE = 1e-12; // relative; above rounding error, and below any real difference in expected utility
const plan = JSON.parse(document.getElementById("plan").textContent);
const { variables, scopes } = plan;
const firstUtilitySlot = variables.length;
const firstEvidenceSlot = firstUtilitySlot + plan.utilities.length;
const leafCount = scopes.length - plan.steps.length;

const countCells = (scope) => scope.reduce((size, variable) => size * variables[variable].states.length, 1);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const toLogs = (numbers) => Float64Array.from(numbers, Math.log);
const zeros = (slot) => new Float64Array(countCells(scopes[slot]));

// Maps each cell of a row-major factor over `scope` to the matching cell of a factor over `subscope`.
function projectCells(subscope, scope) {
  let cells = new Int32Array(1);
  for (const variable of scope) {
    const size = countCells([variable]);
    const stride = subscope.includes(variable) ? countCells(subscope.slice(subscope.indexOf(variable) + 1)) : 0;
    const wider = new Int32Array(cells.length * size);
    for (let cell = 0; cell < wider.length; cell++) wider[cell] = cells[Math.floor(cell / size)] + (cell % size) * stride;
    cells = wider;
  }
  return cells;
}

// A step's product has the summed variables last, so the terms of each sum are contiguous.
const steps = plan.steps.map(({ inputs, summed }, index) => {
  const slot = leafCount + index;
  const scope = [...scopes[slot], ...summed];
  const cells = inputs.map((input) => projectCells(scopes[input], scope));
  return { slot, inputs, cells, termCount: countCells(summed), product: new Float64Array(countCells(scope)) };
});
// A leaf with no CPT starts as the unit factor: a decision with no policy yet, an unused utility, or no evidence.
const initialLeaves = Array.from({ length: leafCount }, (_, slot) => (plan.tables[slot] ? toLogs(plan.tables[slot]) : zeros(slot)));

// Multiplies the inputs and sums out by log-sum-exp. For the backward pass, `product` is left as P(summed | the rest).
function runForward({ slot, inputs, cells, termCount, product }, factors) {
  product.fill(0);
  inputs.forEach((input, index) => {
    const factor = factors[input], projection = cells[index];
    for (let cell = 0; cell < product.length; cell++) product[cell] += factor[projection[cell]];
  });
  const result = zeros(slot);
  for (let group = 0; group < result.length; group++) {
    const start = group * termCount, end = start + termCount;
    let largest = -Infinity, total = 0;
    for (let cell = start; cell < end; cell++) largest = Math.max(largest, product[cell]);
    for (let cell = start; cell < end; cell++) {
      product[cell] = largest > -Infinity ? Math.exp(product[cell] - largest) : 0;
      total += product[cell];
    }
    for (let cell = start; total && cell < end; cell++) product[cell] /= total;
    result[group] = largest + Math.log(total);
  }
  return result;
}

// Computes the posterior over each input's scope from the posterior over the result's scope.
function runBackward({ slot, inputs, cells, termCount, product }, posteriors) {
  const result = posteriors[slot];
  inputs.forEach((input, index) => {
    const posterior = (posteriors[input] = zeros(input)), projection = cells[index];
    for (let group = 0, cell = 0; group < result.length; group++) {
      for (let term = 0; term < termCount; term++, cell++) posterior[projection[cell]] += result[group] * product[cell];
    }
  });
}

// Returns the log of the normalising constant, and the posterior over each slot's scope.
function runPlan(leaves) {
  const factors = [...leaves];
  for (const step of steps) factors.push(runForward(step, factors));
  const posteriors = [];
  posteriors[factors.length - 1] = [1];
  for (const step of [...steps].reverse()) runBackward(step, posteriors);
  return { logTotal: factors[factors.length - 1][0], posteriors };
}

function applyEvidence(leaves, evidence) {
  const updated = [...leaves];
  for (const [variable, code] of evidence) {
    const { states, likelihoods } = variables[variable];
    updated[firstEvidenceSlot + variable] = toLogs(code === SOFT ? likelihoods : states.map((_, state) => Number(state === code)));
  }
  return updated;
}

// Returns a decision's optimal policy as a log CPT, given the later decisions' policies in `leaves`.
function optimisePolicy(decision, leaves) {
  const scores = zeros(decision), { logTotal } = runPlan(leaves);
  plan.utilities.forEach((values, index) => {
    const minimum = values.reduce((a, b) => Math.min(a, b)); // subtracted, so that every utility has a logarithm
    const weighted = [...leaves];
    weighted[firstUtilitySlot + index] = toLogs(values.map((value) => value - minimum));
    const result = runPlan(weighted), scale = Math.exp(result.logTotal - logTotal);
    result.posteriors[decision].forEach((probability, cell) => (scores[cell] += probability * scale));
  });
  const policy = zeros(decision).fill(-Infinity), optionCount = countCells([decision]);
  for (let start = 0; start < scores.length; start += optionCount) {
    const row = scores.subarray(start, start + optionCount), best = Math.max(...row);
    policy[start + Math.max(0, row.findIndex((value) => value >= best * (1 - TIE_TOLERANCE)))] = 0;
  }
  return policy;
}

// Backward induction over the `open` decisions. Evidence on a descendant of one cannot inform it, and is left out.
function solveDecisions(open, evidence, fixedLeaves) {
  const known = [...evidence].filter(([variable]) => !variables[variable].decidedBy.some((decision) => open.includes(decision)));
  const leaves = [...fixedLeaves];
  for (const decision of [...open].reverse()) leaves[decision] = optimisePolicy(decision, applyEvidence(leaves, known));
  return leaves;
}

// Returns how many of the decisions, from the first, must have been taken for the variable to be observed.
const countTaken = (variable) =>
  1 + plan.decisions.findLastIndex((decision) => decision !== variable && variables[variable].decidedBy.includes(decision));

const listFutureDecisions = (evidence) => plan.decisions.slice(Math.max(0, ...[...evidence.keys()].map(countTaken)));

// Returns the leaves with a policy for each open decision. The evidence is in the order in which it came: a decision
// was taken when its first consequence was observed, and no later observation or choice can change it.
function applyPolicies(evidence) {
  const leaves = [...initialLeaves], future = listFutureDecisions(evidence), observations = [...evidence];
  plan.decisions.forEach((decision, stage) => {
    if (evidence.has(decision) || future.includes(decision)) return;
    const moment = observations.findIndex(([variable]) => countTaken(variable) > stage), earlier = plan.decisions.slice(0, stage);
    const known = new Map(observations.filter(([variable], time) => earlier.includes(variable) || time < moment));
    const open = plan.decisions.slice(stage).filter((other) => !known.has(other));
    leaves[decision] = solveDecisions(open, known, leaves)[decision];
  });
  return solveDecisions(future.filter((decision) => !evidence.has(decision)), evidence, leaves);
}

// Returns each variable's posterior marginal and each expected utility, or null if the evidence is impossible.
function infer(evidence, leaves = applyPolicies(evidence)) {
  const { logTotal, posteriors } = runPlan(applyEvidence(leaves, evidence));
  if (logTotal === -Infinity) return null;
  const marginals = variables.map((_, variable) => {
    const posterior = posteriors[firstEvidenceSlot + variable], total = sum(posterior);
    return posterior.map((probability) => probability / total);
  });
  const expectations = plan.utilities.map((values, index) =>
    sum(posteriors[firstUtilitySlot + index].map((probability, cell) => probability * values[cell])));
  return { marginals, expectations, leaves };
}

// Returns a minimal impossible subset of impossible evidence, by deleting each observation that it does not need.
function findConflict(evidence) {
  let conflict = [...evidence];
  for (const observation of [...conflict]) {
    const others = conflict.filter((other) => other !== observation);
    if (!infer(new Map(others))) conflict = others;
  }
  return conflict;
}

// Returns the total variation distance between the target's posteriors with and without the evidence on `variable`.
function measureImpact(variable, target, evidence, current) {
  const others = new Map(evidence);
  others.delete(variable);
  const without = infer(others) ?? current;
  return sum(current.marginals[target].map((probability, code) => Math.abs(probability - without.marginals[target][code]))) / 2;
}

const entropy = (distribution) => -sum(distribution.map((p) => (p > 0 ? p * Math.log2(p) : 0)));

// Returns P(t) (H(X) - H(X | t)) in bits for each variable X. Its sum over the target's states t is their mutual information.
function computeInformationTerms(code, target, evidence, current) {
  const probability = current.marginals[target][code];
  const given = probability > 0 ? infer(new Map(evidence).set(target, code), current.leaves) : current;
  return current.marginals.map((marginal, variable) => probability * (entropy(marginal) - entropy(given.marginals[variable])));
}
