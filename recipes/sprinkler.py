"""The grass is wet. Did it rain? Which of the quiz's sums gives the answer?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("sprinkler")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Rain", given={"WetGrass": "yes"}, method="enumeration"), end="\n\n")

both, wet, rain = (net.ask(f"P({event})") for event in ("Rain=yes, WetGrass=yes", "WetGrass=yes", "Rain=yes"))
by_sky = sum(net.probability({"Rain": "yes"}, {"WetGrass": "yes", "Cloudy": sky}) for sky in ("yes", "no"))
print(f"(a) P(rain, wet) ÷ (P(wet) + P(rain)) = {both / (wet + rain):.4f}")
print(f"(b) P(rain | wet, cloudy) + P(rain | wet, clear) = {by_sky:.4f}")
print(f"(c) P(rain, wet) = {both:.4f}")
print(f"(d) P(rain, wet) ÷ P(wet) = {both / wet:.4f}, which is the answer")
print("The lecture's tables are lost, so these are from Russell and Norvig's textbook.")

questions = {
    "How likely is the grass to be wet?": "wet",
    "The grass is wet. How likely is it that it rained?": "rain-given-wet",
}
print(example.compare(questions, models={"default": "textbook's tables"}))
