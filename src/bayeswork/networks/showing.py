"""Worked solutions, pictures and handouts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bayeswork.inference import graph
from bayeswork.inference.policies import Rollback
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import Given, read_event
from bayeswork.model.labels import Name, State
from bayeswork.networks.asking import Askable
from bayeswork.networks.core import NetworkCore, Variables
from bayeswork.networks.strategy import Strategy
from bayeswork.questions.forms import FORMS
from bayeswork.questions.syntax import Call, Separation

if TYPE_CHECKING:
    from bayeswork.explain import Working
    from bayeswork.explain.methods.clusters import Clusters, Messages
    from bayeswork.explain.pictures import Picture, Scene
    from bayeswork.inference.sampling import Seed


class Showing(Askable, NetworkCore):
    """One group of the methods of `Network`."""

    _column_height = 0  # the variables in each step, if this is a network over time unrolled

    def explain(
        self,
        target: Variables | Mapping[Name, State],
        given: Given = None,
        method: str = "elimination",
        order: Sequence[Name] | None = None,
        exact: bool = False,
        *,
        brief: bool = False,
        clusters: "Clusters | None" = None,
        messages: "Messages | None" = None,
        samples: int | None = None,
        seed: "Seed" = None,
    ) -> "Working":
        """The worked solution of `query`, `probability`, `expected_utility` or `ask`.

        Parameters
        ----------
        target : name, list of names, dict or str
            The variables asked about, an event as `{variable: state}`, a decision, or a whole question as `ask`
            takes it.
        given : dict, optional
            The findings, as for `query`.
        method : str, default "elimination"
            Also "enumeration", "bayes" or "junction-tree"; or, by sampling, "likelihood-weighting", "rejection"
            or "gibbs".
        order : list of names, optional
            The variables to eliminate first. Each is eliminated in view, even if it is barren or observed.
        exact : bool, default False
            Work in fractions.
        brief : bool, default False
            Show only what a lecturer writes on the board.
        clusters, messages : list, optional
            Make the junction tree follow a text's own. docs/teachers.md gives their forms.
        samples : int, optional
            How many samples a sampling method draws; 10,000 by default.
        seed : int or numpy.random.Generator, optional
            Makes the samples repeatable. They are those that `estimate` draws with the same seed.

        Returns
        -------
        Working
            The steps, with the answer as `result`.

        Raises
        ------
        ImpossibleEvidenceError
            If the findings cannot occur together.
        TooLargeError
            If the solution's tables would not fit in `memory_limit`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> print(bw.example("traffic").network.explain("Late", brief=True))
        P(Late) by variable elimination
        ...
           P(Late) = Σ_Traffic P(Late | Traffic) × Σ_Rain P(Rain) × P(Traffic | Rain)
        ...
           yes     0.134
           no      0.866
        """
        from bayeswork.explain import methods
        from bayeswork.explain.methods.rollback import explain_decision
        from bayeswork.explain.pictures import Scene, draw_network

        model, evidence = self._model, self._evidence(given)
        chosen = {"order": order, "clusters": clusters, "messages": messages, "samples": samples, "seed": seed}
        options: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
        options |= {"method": method, "exact": exact, "brief": brief}
        if isinstance(target, str) and self._is_question(target):
            if evidence.hard or evidence.soft:
                raise BayesworkError(f"Write the findings in the question, after its bar, and not as `given`: {target}")
            return self._tutor().explain(target, **options)
        if isinstance(target, Mapping):
            working = methods.explain_event(self._engine, read_event(model, target), evidence, **options)
        elif len(targets := model.targets(target)) == 1 and targets[0] in model.decisions:
            working = explain_decision(self._engine, targets[0], evidence, exact)
        else:
            working = methods.explain(self._engine, targets, evidence, **options)
        working.picture = draw_network(Scene(model, evidence))
        return working

    def _is_question(self, text: str) -> bool:
        """Plain words that are no question are taken as a variable's name, for the error about it to be of use."""
        if self._model.variables.find(text) is not None:
            return False
        return text.strip() in FORMS or not re.fullmatch(r"[\w\s.-]*", text)

    def explain_independence(self, x: Variables, y: Variables, given: Variables = ()) -> "Working":
        """Bayes ball for `independent`: an open path, or what blocks each one.

        Parameters
        ----------
        x, y : name or list of names
            The two sides.
        given : name or list of names, optional
            The observed variables.

        Returns
        -------
        Working
            Its `result` is True if every path is blocked.

        Examples
        --------
        >>> import bayeswork as bw
        >>> working = bw.example("traffic").network.explain_independence("Rain", "Late", given="Traffic")
        >>> working.steps[-1].text
        'No path is open, so the graph makes Rain independent of Late given Traffic.'
        """
        from bayeswork.explain.methods import explain_independence

        return explain_independence(self._model, *graph.three_sets(self._model, x, y, given))

    def draw(
        self,
        given: Given = None,
        show: str = "beliefs",
        target: Name | None = None,
        title: str | None = None,
    ) -> "Picture":
        """A picture of the network. With beliefs, it is also a page in which findings are clicked.

        Parameters
        ----------
        given : dict, optional
            The findings, which are marked.
        show : {"beliefs", "tables", "graph"}, default "beliefs"
            A bar for each state, each variable's table, or names alone. Open decisions follow their best policy.
            A network that has no beliefs, for want of tables or of utilities to decide by, is drawn as a graph.
        target : name, optional
            A variable to stand out.
        title : str, optional
            A heading.

        Returns
        -------
        Picture
            It shows itself in a notebook, and `save` writes it as HTML, SVG, PNG, PDF or DOT.

        Raises
        ------
        ImpossibleEvidenceError
            If beliefs are shown and the findings cannot occur together.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.draw({"JohnCalls": "yes"}, target="Burglary").save("burglary.html")
        """
        from bayeswork.explain.pictures import Scene, draw_network
        from bayeswork.explain.pictures.clickable import clickable_page
        from bayeswork.explain.pictures.network_picture import VIEWS

        model, view = self._model, VIEWS.match(show)
        position = None if target is None else model.variables.position(target)
        scene = Scene(model, self._evidence(given), target=position, title=title, column_height=self._column_height)
        if not model.has_tables or (view == "beliefs" and model.decisions and not model.utilities):
            view = "graph"
        if view != "beliefs":
            return draw_network(scene, view)
        scene = self._with_beliefs(scene)
        return draw_network(scene, view, page=partial(clickable_page, scene))

    def _with_beliefs(self, scene: "Scene") -> "Scene":
        engine = self._engine
        if self._model.decisions:
            engine = Strategy(Rollback(engine, scene.evidence), self._with_nodes).network._engine
        beliefs = [belief / belief.sum() for belief in engine.marginals(scene.evidence)]
        expectations = [
            float((engine.posterior(utility.parents, scene.evidence) * utility.values).sum())
            for utility in self._model.utilities
        ]
        return replace(scene, beliefs=beliefs, expectations=expectations)

    def handout(
        self,
        questions: str | Iterable[str] | Mapping[str, str] = (),
        solutions: bool = True,
        *,
        title: str | None = None,
        method: str = "elimination",
        exact: bool = False,
        brief: bool = False,
    ) -> "Working":
        """A sheet for a class: the graph, the tables and the questions, with or without their solutions.

        Parameters
        ----------
        questions : str, list of str, or dict
            Each as `ask` takes it. A dict maps your wording of a question to its notation, which only the
            solutions show.
        solutions : bool, default True
            False leaves out every answer, from the picture and from `result` too.
        title : str, optional
            The heading; by default "Exercises", or "Exercises with solutions".
        method : str, default "elimination"
            How to work the solutions, as for `explain`.
        exact, brief : bool, default False
            As for `explain`.

        Returns
        -------
        Working
            `save` writes it as HTML or LaTeX, with the picture. Its `result` lists the answers.

        Raises
        ------
        BayesworkError
            If a question cannot be answered, whether or not solutions are shown.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("traffic").network
        >>> questions = {"How often are you late?": "P(Late=yes)", "Does rain still matter?": "Rain _|_ Late | Traffic"}
        >>> net.handout(questions, solutions=False).save("exercises.tex")
        >>> net.handout(questions, exact=True).result
        [Fraction(67, 500), True]
        """
        from bayeswork.explain.handout import Exercise, Handout

        if isinstance(questions, Mapping):
            worded = list(questions.items())
        else:
            worded = [("", question) for question in ([questions] if isinstance(questions, str) else questions or ())]
        exercises = []
        for number, (wording, question) in enumerate(worded, 1):
            try:
                self.ask(question)
            except BayesworkError as error:
                raise type(error)(f"Question {number}, {question!r}: {error}") from None
            parsed = self._answerer.read(question)
            printed = str(parsed) if isinstance(parsed, Call | Separation) else question
            solution = self._tutor().explain(question, method=method, exact=exact, brief=brief) if solutions else None
            exercises.append(Exercise(printed, wording, solution))
        heading = title or ("Exercises with solutions" if solutions else "Exercises")
        return Handout(self._model, heading, exercises, exact)
