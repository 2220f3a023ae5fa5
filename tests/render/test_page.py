"""The interactive page, in Chromium."""

import random
import shutil
import subprocess
from itertools import count

import pytest
from brute_force import mass, random_findings, random_nodes, worlds
from small_networks import grid, star

import bayeswork as bw
from bayeswork.network.model import Provenance

YES_NO = ["yes", "no"]
READ = """() => [...document.querySelectorAll("[data-probability]")].map(
    ({dataset}) => [dataset.variable, dataset.state, Number(dataset.probability)])"""
CLICK = """([variable, state]) => [...document.querySelectorAll("[data-probability]")].find(
    ({dataset}) => dataset.variable === variable && dataset.state === state).click()"""
# Text that overflows its box, or lies beyond the side of the window.
CLIPPED = """() => [...document.querySelectorAll("h1, .name, .label, .percent, #key li, #observations button")].filter(
    (part) => part.scrollWidth > part.clientWidth + 1 || part.getBoundingClientRect().right > innerWidth
).map((part) => part.textContent)"""


@pytest.fixture(scope="module")
def phone(browser):
    return browser.new_page(viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True)


@pytest.fixture(scope="module")
def desktop(browser):
    return browser.new_page(viewport={"width": 1100, "height": 700})


@pytest.fixture
def visit(desktop, tmp_path):
    """Open a picture's page. The test fails if its script does, or if it asks for any other file."""
    faults, numbers, pages = [], count(), []

    def note_error(error):
        faults.append(error)

    def note_request(request):
        if not request.url.startswith(tmp_path.as_uri()):
            faults.append(request.url)

    def open_page(picture, page=desktop):
        picture.save(path := tmp_path / f"{next(numbers)}.html")
        page.on("pageerror", note_error)
        page.on("request", note_request)
        pages.append(page)
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:  # they outlive the test
        page.remove_listener("pageerror", note_error)
        page.remove_listener("request", note_request)
    assert faults == []


@pytest.fixture(scope="module")
def burglary():
    return bw.example("burglary").network


@pytest.fixture(scope="module")
def birds():
    """A network as if learnt, with a measurement in bins and an edge that 85% of the resamples had."""
    wing = bw.Node("Wing", table={"a": [0.7, 0.2, 0.1], "b": [0.1, 0.3, 0.6]}, parents="Kind", cuts=[192, 210])
    age = bw.Node("Age", ["chick", "adult"], 0.5, cuts=[1.5])
    provenance = Provenance([("Kind", "Wing")], strengths=[("Kind", "Wing", 0.85, 0.5)])
    return bw.Network([bw.Node("Kind", ["a", "b"], 0.5), wing, age], provenance=provenance)


def beliefs(page):
    return {(variable, state): probability for variable, state, probability in page.evaluate(READ)}


def marginals(net, given=None):
    expected = {(str(name), str(state)): p for (name, state), p in net.marginals(given).items()}
    return pytest.approx(expected, abs=1e-9, rel=0)


def click(page, **evidence):
    for variable, state in evidence.items():
        page.evaluate(CLICK, [variable, str(state)])


def control(page, variable, state):
    return page.locator(f'[data-variable="{variable}"][data-state="{state}"]')


def test_a_click_observes_and_another_clears(visit, burglary):
    page = visit(burglary.draw({"JohnCalls": "yes"}))
    control(page, "MaryCalls", "yes").click()
    assert beliefs(page)["Burglary", "yes"] == pytest.approx(0.284, abs=5e-4)  # as the lecture prints it
    assert control(page, "Burglary", "yes").inner_text().split() == ["yes", "28.4%"]
    tick = control(page, "Burglary", "yes").locator(".tick:visible")
    assert tick.evaluate("tick => parseFloat(tick.style.left)") == pytest.approx(1.6, abs=0.05)
    control(page, "JohnCalls", "yes").click()
    assert beliefs(page) == marginals(burglary, {"MaryCalls": "yes"})


@pytest.mark.parametrize("seed", range(4))
def test_beliefs_are_brute_forces_and_impossible_evidence_leaves_them_alone(visit, seed):
    nodes = random_nodes(seed, zeros=0.4)
    page, joint, given = visit(bw.Network(nodes).draw()), worlds(nodes), {}
    for name, state in random_findings(nodes, seed, 5).items():
        click(page, **{name: state})
        is_possible = mass(joint, given, {name: state}) > 0
        if is_possible:
            given[name] = state
        assert (f"{name} = {state}" in page.text_content("#problem")) != is_possible
        total = mass(joint, given)
        expected = {(n.name, str(s)): mass(joint, given, {n.name: s}) / total for n in nodes for s in n.states}
        assert beliefs(page) == pytest.approx(expected, abs=1e-12)


def test_only_the_conflicting_observations_are_named_in_a_message_that_closes(visit):
    net, given = bw.example("smoking").network, {"Asia": "yes", "Tuberculosis": "yes", "Smoking": "no"}
    page = visit(net.draw(given))
    click(page, Either="no")
    assert "Impossible evidence: Tuberculosis = yes together with Either = no." in page.inner_text("#problem")
    page.click("#problem p")
    page.click("#close")
    assert page.is_hidden("#problem")
    assert beliefs(page) == marginals(net, given)


def test_a_typed_measurement_observes_its_bin_and_is_kept_in_the_address(visit, birds):
    page = visit(birds.draw())
    labels = ["a", "b", "chick (below 1.5)", "adult (1.5 or more)", "below 192", "192 to <210", "210 or more"]
    assert sorted(page.locator(".state .label").all_inner_texts()) == sorted(labels)
    box = page.get_by_label("A measurement of Wing")
    for text, expected in [("210", 1 / 7), ("", 0.5), ("−3", 7 / 8), ("1.92e2", 0.4), ("209.9", 0.4), ("21,5", 0.4)]:
        box.fill(text)
        box.press("Enter")
        assert beliefs(page)["Kind", "a"] == pytest.approx(expected)
    assert "Wing needs a number" in page.inner_text("#problem")
    page.reload()
    assert (page.inner_text("#observations"), box.input_value()) == ("Wing = 209.9", "209.9")
    click(page, Wing="below 192")
    assert box.input_value() == ""


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_every_screen_has_the_answer_and_a_key_in_view_and_tab_reaches_every_control(visit, birds, screen, request):
    page = visit(birds.draw({"Wing": 200, "Age": 3}, target="Kind"), request.getfixturevalue(screen))
    assert page.text_content(".edge text") == "85%"
    assert "share of bootstrap resamples" in page.inner_text("#key")
    for part in ("#answer", "#key .tick", "#key .swatch.observed"):
        box = page.locator(part).bounding_box()
        assert 0 < box["y"] < box["y"] + box["height"] <= page.viewport_size["height"]
    controls = page.locator(":is(button, input, select, summary):visible")
    page.evaluate("addEventListener('focusin', ({target}) => target.classList.add('reached'))")
    for _ in range(controls.count() + 2):
        page.keyboard.press("Tab")
    assert controls.count() == controls.and_(page.locator(".reached")).count() > 15


def test_evidence_too_rare_for_a_float_does_not_underflow(visit):
    net = star(40, [1e-20, 1.01e-20])
    page = visit(net.draw({f"X{n}": "y" for n in range(39)}))
    click(page, X39="y")
    assert beliefs(page)["Y", "y"] == pytest.approx(1.01**40 / (1 + 1.01**40), abs=1e-9)


@pytest.mark.parametrize("name", ["alarm", "hepar2", "win95pts"])
def test_public_networks_agree_with_marginals(visit, corpora, name):
    net = bw.load(corpora / "bnlearn" / f"{name}.bif.gz")
    given = net.sample(1, seed=0).iloc[0][random.Random(0).sample(net.variables, 6)].to_dict()
    page = visit(net.draw())
    click(page, **given)
    assert beliefs(page) == marginals(net, given)


def test_the_address_restores_hard_and_soft_evidence_and_the_target(visit, burglary):
    soft = {"Earthquake": {"yes": 50, "no": 1}}
    page = visit(burglary.draw({"JohnCalls": "yes"} | soft))
    click(page, JohnCalls="yes", MaryCalls="no")
    page.select_option("#target", label="Alarm")
    page.reload()
    assert beliefs(page) == marginals(burglary, {"MaryCalls": "no"} | soft)
    assert page.inner_text(".card.target .name") == "Alarm"
    page.click("#clear")
    page.reload()
    assert beliefs(page) == marginals(burglary)
    page.go_back()
    page.wait_for_selector("#observations button")
    assert beliefs(page) == marginals(burglary, {"MaryCalls": "no"} | soft)


def test_bad_items_in_the_address_are_named_and_the_rest_are_kept(visit):
    net = bw.example("sprinkler").network
    page = visit(net.draw())
    page.goto(page.url.partition("#")[0] + "#Cloudy=maybe&Rain=no&Sprinkler=no&WetGrass=yes&=Snow")
    page.wait_for_selector("#problem:has-text('not in this network: Cloudy = maybe, Snow')")
    assert "WetGrass was left out" in page.inner_text("#problem")
    assert beliefs(page) == marginals(net, {"Rain": "no", "Sprinkler": "no"})


def test_a_target_has_its_most_influential_evidence_and_best_next_test(visit):
    net, given = bw.example("smoking").network, {"Dyspnoea": "yes", "Asia": "yes", "Smoking": "no"}
    page = visit(net.draw(given, target="LungCancer"))
    tests = net.next_test("LungCancer", given)
    page.wait_for_selector("#next-test")
    assert page.locator("#next-test .label").all_inner_texts() == list(tests.index)
    assert page.locator("#next-test .percent").first.inner_text() == f"{tests.iloc[0]:.3f} bit"
    ranked = [text.partition(" = ")[0] for text in page.locator("#impact .label").all_inner_texts()]
    assert ranked == list(net.influence("LungCancer", given).index)


def test_decisions_follow_their_best_policy_until_one_is_clicked(visit):
    """Raiffa's oil wildcatter, in which testing is worth 22.5 and drilling blind 20."""
    oil, results = ["dry", "wet", "soaking"], ["closed", "open", "diffuse", "none"]
    seen = {"dry": [0.1, 0.3, 0.6, 0], "wet": [0.3, 0.4, 0.3, 0], "soaking": [0.5, 0.4, 0.1, 0]}
    profit = {"dry": -70, "wet": 50, "soaking": 200}
    net = bw.Network(
        [
            bw.Node("Oil", oil, [0.5, 0.3, 0.2]),
            bw.Decision("Test", YES_NO),
            bw.Node("Result", results, lambda test, oil: seen[oil] if test == "yes" else "none", ["Test", "Oil"]),
            bw.Decision("Drill", YES_NO, sees=["Result"]),
            bw.Utility("Cost", {"yes": -10, "no": 0}, parents=["Test"]),
            bw.Utility("Profit", lambda drill, oil: profit[oil] if drill == "yes" else 0, parents=["Drill", "Oil"]),
        ]
    )
    page = visit(net.draw())
    assert (page.inner_text("#utility"), beliefs(page)) == ("22.5", marginals(net.solve().network))
    page.wait_for_selector("#options")
    options = [row.split("\n") for row in page.locator("#options li").all_inner_texts()]
    assert options == [["Test = yes", "22.5"], ["Test = no", "20"], ["Drill = yes", "20"], ["Drill = no", "0"]]
    for given, utility in [({"Test": "no"}, "20"), ({"Oil": "wet"}, "50"), ({"Drill": "no"}, "0")]:
        click(page, **given)
        assert (page.inner_text("#utility"), beliefs(page)) == (utility, marginals(net.solve(given).network, given))
        click(page, **given)
    click(page, Result="closed")
    assert page.inner_text("#utility") == "77.5"
    assert beliefs(page) == marginals(net.solve().network, {"Result": "closed"})
    for state, utility in [("dry", "-10"), ("wet", "40")]:  # the test has been paid for
        click(page, Oil=state)
        assert (page.inner_text("#utility"), beliefs(page)["Test", "yes"]) == (utility, 1)
    click(page, Oil="wet", Result="diffuse")
    click(page, Drill="yes")  # too late to save the test's price
    assert page.inner_text("#utility") == f"{(0.3 * -70 + 0.09 * 50 + 0.02 * 200) / 0.41 - 10:.2f}"
    page.wait_for_selector("#options")
    assert page.locator("#options .label").all_inner_texts() == ["Drill = yes", "Drill = no"]
    assert page.locator("#options .best .label").all_inner_texts() == ["Drill = no"]
    page.click("#clear")
    click(page, Drill="no", Result="none")  # with no drilling to come, no test was bought
    assert (page.inner_text("#utility"), page.is_hidden("#problem"), page.is_visible("#taken")) == ("0", True, True)
    page.click("#clear")
    click(page, Oil="dry", Result="closed")
    assert "under the best policy for Test" in page.inner_text("#problem")
    click(page, Test="yes", Result="closed")
    assert page.inner_text("#utility") == "-10"


def test_a_part_answers_from_the_whole_network(visit, burglary):
    page = visit(burglary.draw({"JohnCalls": "yes"}, target="Earthquake", around="MaryCalls"))
    click(page, MaryCalls="yes")
    assert page.locator(".name").all_inner_texts() == ["Alarm", "MaryCalls"]
    assert beliefs(page)["Alarm", "yes"] == pytest.approx(0.761, abs=5e-4)
    assert page.inner_text("#answer").split()[:2] == ["yes", "17.6%"]
    page.click("#observations button:has-text('JohnCalls')")
    assert beliefs(page)["Alarm", "yes"] == pytest.approx(burglary.ask("P(Alarm=yes | MaryCalls=yes)"))


def test_names_stay_text(visit):
    name, state = "</script><script>throw 1</script><!--", '<img src=x> "&amp;" #=+%20 {{ 1 }} 雨'
    net = bw.Network(
        [bw.Node(name, [state, "__proto__"], 0.3), bw.Node("B", YES_NO, {state: 0.9, "__proto__": 0.2}, [name])]
    )
    page = visit(net.draw(target=name, title=name))
    click(page, **{name: state})
    page.reload()
    assert beliefs(page) == marginals(net, {name: state})
    assert (page.title(), page.text_content("#observations")) == (name, f"{name} = {state}")
    assert page.locator("img").count() == 0


def test_the_keyboard_zooms_goes_to_each_match_in_turn_and_observes(visit, burglary):
    page = visit(burglary.draw())
    width = control(page, "Alarm", "yes").bounding_box()["width"]
    page.keyboard.press("-")
    assert control(page, "Alarm", "yes").bounding_box()["width"] == pytest.approx(width / 1.25, rel=1e-3)
    page.keyboard.type("/mary")
    assert page.locator(".card:not(.dim) .name").all_inner_texts() == ["MaryCalls"]
    for key in ("Enter", "Tab", "Space"):
        page.keyboard.press(key)
    assert beliefs(page) == marginals(burglary, {"MaryCalls": "no"})
    assert page.locator(".dim").count() == 0
    page.keyboard.press("Space")
    page.fill("#search", "snow")
    assert page.inner_text("#match-count") == "No match"
    page.fill("#search", "calls no")
    assert page.inner_text("#match-count") == "2 matches"
    for key in ("Enter", "Enter", "Space"):
        page.keyboard.press(key)
    assert (page.inner_text("#match-count"), page.inner_text("#observations")) == ("2 of 2", "MaryCalls = no")
    page.fill("#search", "NO")
    for key in ("Enter", "Space"):
        page.keyboard.press(key)
    assert beliefs(page) == marginals(burglary, {"MaryCalls": "no", "Burglary": "no"})


@pytest.mark.parametrize("n_leaves", [3, 30])
def test_paper_has_every_card_at_a_readable_size(visit, tmp_path, n_leaves):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    visit(star(n_leaves, [0.2, 0.7]).draw()).pdf(path=tmp_path / "page.pdf", format="A4")
    words = subprocess.check_output(["pdftotext", "-tsv", tmp_path / "page.pdf", "-"], text=True).splitlines()
    heights = [float(word.split("\t")[9]) for word in words if word.endswith("45.0%")]
    assert len(heights) == n_leaves
    assert min(heights) > 6


def test_a_small_network_too_wide_for_the_window_is_turned_and_opens_whole(visit):
    page = visit(star(6, [0.2, 0.7]).draw())
    view = page.locator("#view").bounding_box()
    for card in page.locator(".card").all():
        box = card.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= view["width"]
        assert view["y"] <= box["y"] < box["y"] + box["height"] <= view["y"] + view["height"]


def test_a_large_network_opens_readable_at_its_target_and_a_drag_observes_nothing(visit):
    page = visit(star(90, [0.2, 0.7]).draw(target="X40"))
    box = control(page, "X40", "y").bounding_box()
    assert box["height"] > 22
    assert 0 < box["x"] < 1100
    assert 0 < box["y"] < 700
    page.mouse.move(box["x"] + 20, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + 20, box["y"] + 65, steps=3)
    page.mouse.up()
    assert control(page, "X40", "y").bounding_box()["y"] == pytest.approx(box["y"] + 60, abs=2)
    assert page.text_content("#observations") == ""


def test_a_phone_gets_rows_large_enough_to_tap_and_keeps_them_when_turned(visit, phone):
    page = visit(star(12, [0.2, 0.7]).draw(), phone)
    control(page, "X7", "y").tap()
    assert beliefs(page)["Y", "y"] == pytest.approx(7 / 9)
    for width, height in [(900, 390), (390, 700)]:
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert control(page, "X7", "y").bounding_box()["height"] >= 40
        assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_long_names_wrap(visit, screen, request):
    name, state = "How_often_the_pump_was_serviced_in_the_last_five_years", "Only when the warning light came on"
    picture = bw.Network([bw.Node(name, [state, "no"], 1e-9)]).draw({name: state}, target=name, title=name)
    page = visit(picture, request.getfixturevalue(screen))
    assert page.evaluate(CLIPPED) == []


def test_a_picture_without_clicks_is_readable_on_a_phone_and_can_be_fitted(visit, phone):
    page = visit(star(12, [0.2, 0.7]).draw(show="tables"), phone)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("text").first.bounding_box()["height"] > 11
    page.get_by_label("Fit the whole width").check()
    assert page.locator("svg").bounding_box()["width"] < 390


def test_a_notebook_runs_the_page_in_a_frame(desktop, burglary, tmp_path):
    (path := tmp_path / "notebook.html").write_text('<meta charset="utf-8">' + burglary.draw()._repr_html_(), "utf-8")
    desktop.goto(path.as_uri())
    frame = desktop.frames[1]
    frame.wait_for_function("document.querySelector('.state')?.getBoundingClientRect().height > 15", polling=20)
    click(frame, Alarm="yes")  # the mouse can miss a new frame, whose process has not yet said where it lies
    assert beliefs(frame) == marginals(burglary, {"Alarm": "yes"})


def test_a_viewer_without_scripts_still_shows_the_beliefs(burglary):
    page = burglary.draw({"JohnCalls": "yes", "MaryCalls": "yes"}).to_html()
    assert 'data-variable="Burglary" data-state="yes" data-probability="0.28417' in page


def test_a_network_too_large_for_a_page_is_refused_and_a_notebook_gets_its_picture(tmp_path):
    picture = grid(13).draw()
    with pytest.raises(bw.TooLargeError, match=r"too large for a page: each click would take [\d,]+ products"):
        picture.save(tmp_path / "grid.html")
    assert picture._repr_html_() is None
    assert list(tmp_path.iterdir()) == []
