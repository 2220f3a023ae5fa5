"""Rain causes traffic, and traffic makes you late. How often are you late, and how often when it rains?"""

import bayeswork as bw

bw.use_utf8()

net = bw.Network(
    [
        bw.Node("Rain", ["yes", "no"], [0.1, 0.9]),
        bw.Node("Traffic", ["yes", "no"], {"yes": 0.8, "no": 0.1}, parents=["Rain"]),
        bw.Node("Late", ["yes", "no"], {"yes": 0.3, "no": 0.1}, parents=["Traffic"]),
    ]
)

print(__doc__, end="\n\n")
print(net.explain("Late", method="enumeration"), end="\n\n")
print(net.explain("Late", order=["Rain", "Traffic"]), end="\n\n")
print(net.explain("Late", given={"Rain": "yes"}))

questions = {
    "How often is there traffic?": "p-t",
    "How often are you late?": "p-l",
    "How often are you on time?": "p-not-l",
    "How often are you late when it rains?": "l-given-r",
}
print(bw.example("traffic").compare(questions))
