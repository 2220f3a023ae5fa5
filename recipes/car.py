"""The car will not start. Is it the battery or the plugs, and what should you try next?"""

import bayeswork as bw

bw.use_utf8()

YES_NO = ["yes", "no"]
# The lecture's network is lost. This one is ours, tuned to give the four answers that survive.
# With two states, a row needs only the probability of the first.
net = bw.Network(
    [
        bw.Node("Battery", ["strong", "weak", "none"], [0.918, 0.047, 0.035]),
        bw.Node("Plugs", ["ok", "bad"], 0.784),
        bw.Node(
            "Starts",
            YES_NO,
            {
                ("strong", "ok"): 0.853,
                ("strong", "bad"): 0.108,
                ("weak", "ok"): 0.301,
                ("weak", "bad"): 0.05,
                ("none", "ok"): 0,
                ("none", "bad"): 0,
            },
            parents=["Battery", "Plugs"],
        ),
        bw.Node("Headlights", ["off", "on"], {"strong": 0.087, "weak": 0.185, "none": 1}, parents=["Battery"]),
    ]
)

print(__doc__, end="\n\n")
findings = {"Starts": "no"}
print(net.explain("Battery", findings), end="\n\n")
print(f"The plugs are bad with probability {net.probability({'Plugs': 'bad'}, findings):.2f}.", end="\n\n")

print("Bits of information about the battery that each further look would give:")
print(net.next_test("Battery", findings).round(3).to_string(), end="\n\n")

findings["Headlights"] = "off"
print("The headlights stay off. Now:")
print(net.marginals(findings).loc[["Battery", "Plugs"]].round(3).to_string(), end="\n\n")
print("The belief about the battery without each finding:")
print(net.influence("Battery", findings).round(3), end="\n\n")
print("The lecture's network is lost. This one was tuned to give its four answers, so agreeing proves nothing.")

questions = {
    "The car will not start. How likely is the battery to be strong?": "battery-strong",
    "How likely are the plugs to be fine?": "plugs-ok",
    "The headlights stay off too. How likely is the battery to be dead?": "battery-none",
    "How likely are the plugs to be fine now?": "plugs-ok-lights-off",
}
print(bw.example("car").compare(questions))
