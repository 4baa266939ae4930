# By benchmarks/fit_people.py, from CraigslistBargain (He, Chen, Balakrishnan and Liang, 2018).
buyer:
  accept: {before a bid: -2.13, turns before a bid: 0.09, cut before a bid: 2.82, after a bid: 0.25, log gap: -0.76, asked: -0.29,
    beyond its floor: -1.49, cut: 0.23, they moved: 0.37, their step: 0.69, first answer: 0.08, rounds: -0.25}
  counter: {before a bid: 0.75, turns before a bid: 1.3, cut before a bid: -0.78, after a bid: -0.41, log gap: 0.65, asked: 0.36,
    beyond its floor: 0.6, cut: 0.28, they moved: 0.22, their step: 0.19, first answer: 0.09, rounds: 0.06}
  hold: {before a bid: 2.91, turns before a bid: -1.63, cut before a bid: -1.95, after a bid: 0.04, log gap: -0.09, asked: 0.26,
    beyond its floor: 0.19, cut: -0.76, they moved: 0.01, their step: -0.26, first answer: 0.24, rounds: 0.04}
  leave: {before a bid: -1.54, turns before a bid: 0.24, cut before a bid: -0.09, after a bid: 0.12, log gap: 0.2, asked: -0.33,
    beyond its floor: 0.69, cut: 0.25, they moved: -0.6, their step: -0.62, first answer: -0.41, rounds: 0.14}
  share: {before a bid: 0.49, turns before a bid: 0.18, cut before a bid: 0.38, after a bid: 0.06, log gap: -0.1, asked: -0.09,
    beyond its floor: 0.05, cut: 0.05, they moved: 0.34, their step: 0.04, first answer: -0.17, rounds: -0.07}
  spread: {before a bid: 1.05, after a bid: 0.92}
  floors: [0.0007, 0.0004, 0.0003, 0.0002, 0.0001, 0.0001, 0.0001, 0.0001, 0.0001, 0.0001, 0.0001, 0.0001, 0.0001, 0.0001,
    0.0001, 0.0001, 0.0001, 0.0001, 0.0002, 0.0003, 0.0004, 0.0007, 0.0012, 0.0022, 0.0043, 0.0086, 0.0181, 0.0403, 0.0942,
    0.2314, 0.5971]
seller:
  accept: {before a bid: -2.44, turns before a bid: -1.09, cut before a bid: -0.03, after a bid: -0.62, log gap: -1.25,
    asked: 0.47, beyond its floor: -2.15, cut: -0.83, they moved: 0.87, their step: 0.64, first answer: 0.38, rounds: -0.15}
  counter: {before a bid: -0.32, turns before a bid: 1.3, cut before a bid: 0.49, after a bid: 1.24, log gap: 1.18, asked: -0.71,
    beyond its floor: 0.41, cut: 0.38, they moved: 0.79, their step: -0.71, first answer: 0.79, rounds: 0.04}
  hold: {before a bid: 3.44, turns before a bid: -0.49, cut before a bid: -1.22, after a bid: 0.22, log gap: -0.01, asked: 0.24,
    beyond its floor: 0.87, cut: 0.39, they moved: -0.6, their step: -0.41, first answer: -0.09, rounds: -0.04}
  leave: {before a bid: -0.68, turns before a bid: 0.28, cut before a bid: 0.75, after a bid: -0.84, log gap: 0.08, asked: -0.01,
    beyond its floor: 0.87, cut: 0.05, they moved: -1.06, their step: 0.48, first answer: -1.08, rounds: 0.15}
  share: {before a bid: -0.58, turns before a bid: -0.29, cut before a bid: 0.45, after a bid: 0.16, log gap: -0.13, asked: 0.13,
    beyond its floor: -0.2, cut: -0.56, they moved: 0.31, their step: -0.08, first answer: -0.05, rounds: -0.01}
  spread: {before a bid: 0.92, after a bid: 0.89}
  floors: [0.0003, 0.0005, 0.0008, 0.0013, 0.0022, 0.0034, 0.0052, 0.0077, 0.0111, 0.0154, 0.0207, 0.027, 0.0341, 0.0417,
    0.0495, 0.0569, 0.0633, 0.0683, 0.0714, 0.0723, 0.071, 0.0675, 0.0622, 0.0556, 0.0481, 0.0403, 0.0328, 0.0258, 0.0197,
    0.0145, 0.0104]
