// Runs the plan that Python wrote: forwards in logarithms, so that nothing underflows, and backwards for beliefs.
// Findings are a Map from a variable's number to a state's code, or to SOFT for the likelihoods that it came with.
"use strict";

const SOFT = -1;
const TIE = 1e-12;
const plan = JSON.parse(document.getElementById("plan").textContent);
const { variables, scopes } = plan;
const firstUtility = variables.length;
const firstWeights = firstUtility + plan.utilities.length;
const leafCount = scopes.length - plan.steps.length;

const sizeOf = (scope) => scope.reduce((size, variable) => size * variables[variable].states.length, 1);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const logs = (numbers) => Float64Array.from(numbers, Math.log);
const zeros = (slot) => new Float64Array(sizeOf(scopes[slot]));

// For each cell of a table over `whole`, the cell that goes with it in a table over `part`.
function cellsIn(part, whole) {
  let cells = new Int32Array(1);
  for (const variable of whole) {
    const size = sizeOf([variable]);
    const stride = part.includes(variable) ? sizeOf(part.slice(part.indexOf(variable) + 1)) : 0;
    const wider = new Int32Array(cells.length * size);
    for (let cell = 0; cell < wider.length; cell++) wider[cell] = cells[Math.floor(cell / size)] + (cell % size) * stride;
    cells = wider;
  }
  return cells;
}

// A step's product is laid out with the summed variables last, so the terms of each sum are neighbours.
const steps = plan.steps.map(({ inputs, summed }, number) => {
  const slot = leafCount + number;
  const whole = [...scopes[slot], ...summed];
  const cells = inputs.map((input) => cellsIn(scopes[input], whole));
  return { slot, inputs, cells, terms: sizeOf(summed), shares: new Float64Array(sizeOf(whole)) };
});
// A factor of logarithms that are all 0 changes nothing: it stands for an open choice, or a utility not in use.
const tables = Array.from({ length: leafCount }, (_, slot) => (plan.tables[slot] ? logs(plan.tables[slot]) : zeros(slot)));

// The step's result. Each term's share of its sum is kept for the way back.
function forwards({ slot, inputs, cells, terms, shares }, values) {
  shares.fill(0);
  inputs.forEach((input, side) => {
    const factor = values[input], at = cells[side];
    for (let cell = 0; cell < shares.length; cell++) shares[cell] += factor[at[cell]];
  });
  const result = zeros(slot);
  for (let group = 0; group < result.length; group++) {
    const start = group * terms, end = start + terms;
    let largest = -Infinity, total = 0;
    for (let cell = start; cell < end; cell++) largest = Math.max(largest, shares[cell]);
    for (let cell = start; cell < end; cell++) {
      shares[cell] = largest > -Infinity ? Math.exp(shares[cell] - largest) : 0;
      total += shares[cell];
    }
    for (let cell = start; total && cell < end; cell++) shares[cell] /= total;
    result[group] = largest + Math.log(total);
  }
  return result;
}

// From the posterior over the step's result to the posterior over each of its inputs.
function backwards({ slot, inputs, cells, terms, shares }, posteriors) {
  const result = posteriors[slot];
  inputs.forEach((input, side) => {
    const posterior = (posteriors[input] = zeros(input)), at = cells[side];
    for (let group = 0, cell = 0; group < result.length; group++) {
      for (let term = 0; term < terms; term++, cell++) posterior[at[cell]] += result[group] * shares[cell];
    }
  });
}

// The logarithm of the leaves' summed product, and the posterior over each leaf.
function run(leaves) {
  const values = [...leaves];
  for (const step of steps) values.push(forwards(step, values));
  const posteriors = [];
  posteriors[values.length - 1] = [1];
  for (const step of [...steps].reverse()) backwards(step, posteriors);
  return { logTotal: values[values.length - 1][0], posteriors };
}

function withFindings(leaves, findings) {
  const changed = [...leaves];
  for (const [variable, code] of findings) {
    const { states, likelihoods } = variables[variable];
    changed[firstWeights + variable] = logs(code === SOFT ? likelihoods : states.map((_, own) => Number(own === code)));
  }
  return changed;
}

// The decision's table at its best, given the later decisions' tables among the leaves.
function bestPolicy(decision, leaves) {
  const worth = zeros(decision), { logTotal } = run(leaves);
  plan.utilities.forEach((values, number) => {
    const least = values.reduce((a, b) => Math.min(a, b));
    const weighed = [...leaves];
    weighed[firstUtility + number] = logs(values.map((value) => value - least));
    const result = run(weighed), scale = Math.exp(result.logTotal - logTotal);
    result.posteriors[decision].forEach((share, cell) => (worth[cell] += share * scale));
  });
  const policy = zeros(decision).fill(-Infinity), options = sizeOf([decision]);
  for (let start = 0; start < worth.length; start += options) {
    const row = worth.subarray(start, start + options), best = Math.max(...row);
    policy[start + Math.max(0, row.findIndex((value) => value >= best * (1 - TIE)))] = 0;
  }
  return policy;
}

// The tables, with each open decision at its best. A finding that such a decision affects cannot inform it.
function rolledBack(findings) {
  const isOpen = (decision) => !findings.has(decision);
  const known = [...findings].filter(([variable]) => !variables[variable].decidedBy.some(isOpen));
  const leaves = [...tables];
  for (const decision of plan.decisions.filter(isOpen).reverse()) {
    leaves[decision] = bestPolicy(decision, withFindings(leaves, known));
  }
  return leaves;
}

// The decisions that are still to come. Those up to the last that a finding depends on have been taken.
function decisionsAhead(findings) {
  const affects = (decision) => [...findings.keys()].some((own) => own !== decision && variables[own].decidedBy.includes(decision));
  return plan.decisions.slice(plan.decisions.findLastIndex(affects) + 1);
}

// A choice that is made after a finding cannot change the policies that led to that finding.
function withPolicies(findings) {
  const leaves = rolledBack(findings), ahead = decisionsAhead(findings);
  const taken = plan.decisions.filter((decision) => !ahead.includes(decision) && !findings.has(decision));
  if (taken.length && ahead.some((decision) => findings.has(decision))) {
    const earlier = rolledBack(new Map([...findings].filter(([variable]) => !ahead.includes(variable))));
    for (const decision of taken) leaves[decision] = earlier[decision];
  }
  return leaves;
}

// Each variable's belief and each utility's expectation, or null if the findings are impossible.
function infer(findings, leaves = withPolicies(findings)) {
  const { logTotal, posteriors } = run(withFindings(leaves, findings));
  if (logTotal === -Infinity) return null;
  const beliefs = variables.map((_, variable) => {
    const posterior = posteriors[firstWeights + variable], total = sum(posterior);
    return posterior.map((share) => share / total);
  });
  const expectations = plan.utilities.map((values, number) =>
    sum(posteriors[firstUtility + number].map((share, cell) => share * values[cell])));
  return { beliefs, expectations, leaves };
}

// How much of the target's belief would lie elsewhere without the finding on this variable.
function weightOf(variable, target, findings, now) {
  const others = new Map(findings);
  others.delete(variable);
  const without = infer(others) ?? now;
  return sum(now.beliefs[target].map((share, code) => Math.abs(share - without.beliefs[target][code]))) / 2;
}

const entropy = (belief) => -sum(belief.map((share) => (share > 0 ? share * Math.log2(share) : 0)));

// For each variable, this state of the target's part in their mutual information, in bits.
function informationFrom(code, target, findings, now) {
  const chance = now.beliefs[target][code];
  const known = chance > 0 ? infer(new Map(findings).set(target, code), now.leaves) : now;
  return now.beliefs.map((belief, variable) => chance * (entropy(belief) - entropy(known.beliefs[variable])));
}
