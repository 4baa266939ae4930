# The log-odds of each kind of answer, by benchmarks/fit_persuadee.py from the labels of Wang et al.
agrees: {after None: -0.63, after approves: 0.02, after asks how: 0.54, after chats: 0.2, after doubts: -0.39, after inquires: -0.1,
  always: -0.37, progress: -1.21, progress squared: 2.04, to None: 0.25, to ask: 1.75, to credibility-appeal: -0.31, to donation-information: 0.94,
  to emotion-appeal: -0.85, to foot-in-the-door: 0.51, to logical-appeal: 0.34, to personal-related-inquiry: -1.86, to personal-story: -0.03,
  to self-modeling: 0.87, to source-related-inquiry: -2.16, to task-related-inquiry: 0.18}
approves: {after None: 0.16, after approves: 0.84, after asks how: -0.15, after chats: 0.43, after doubts: -0.31, after inquires: 0.12,
  always: 1.1, progress: -0.2, progress squared: -0.5, to None: 0.04, to ask: -1.04, to credibility-appeal: 0.21, to donation-information: -0.62,
  to emotion-appeal: 0.75, to foot-in-the-door: 0.39, to logical-appeal: 0.36, to personal-related-inquiry: 0.44, to personal-story: 0.89,
  to self-modeling: 0.01, to source-related-inquiry: -0.72, to task-related-inquiry: 0.4}
asks how: {after None: -0.35, after approves: -0.23, after asks how: 0.77, after chats: -0.63, after doubts: -0.35, after inquires: -0.07,
  always: -0.86, progress: 2.92, progress squared: -2.46, to None: 0.24, to ask: 0.04, to credibility-appeal: 0.35, to donation-information: 0.38,
  to emotion-appeal: -0.75, to foot-in-the-door: 0.56, to logical-appeal: -0.06, to personal-related-inquiry: -0.02, to personal-story: -0.03,
  to self-modeling: -0.03, to source-related-inquiry: 0.35, to task-related-inquiry: -1.89}
chats: {after None: 1.33, after approves: 0.31, after asks how: 0.06, after chats: 0.64, after doubts: -0.81, after inquires: 0.03,
  always: 1.56, progress: -2.63, progress squared: 2.1, to None: 1.32, to ask: -2.17, to credibility-appeal: -0.5, to donation-information: -0.72,
  to emotion-appeal: -0.0, to foot-in-the-door: -0.49, to logical-appeal: -1.02, to personal-related-inquiry: 2.14, to personal-story: 0.09,
  to self-modeling: 0.03, to source-related-inquiry: 1.28, to task-related-inquiry: 1.59}
doubts: {after None: 0.05, after approves: -0.42, after asks how: -1.21, after chats: 0.06, after doubts: 1.04, after inquires: -0.16,
  always: -0.63, progress: 2.71, progress squared: -2.71, to None: -0.27, to ask: -0.51, to credibility-appeal: -0.2, to donation-information: -0.21,
  to emotion-appeal: 0.35, to foot-in-the-door: 0.39, to logical-appeal: 0.21, to personal-related-inquiry: 0.06, to personal-story: 0.41,
  to self-modeling: -1.33, to source-related-inquiry: 0.44, to task-related-inquiry: 0.02}
inquires: {after None: 0.11, after approves: 0.07, after asks how: 0.18, after chats: 0.32, after doubts: 0.07, after inquires: 0.71,
  always: 1.47, progress: -1.55, progress squared: 0.2, to None: 0.22, to ask: -0.22, to credibility-appeal: 0.3, to donation-information: 0.08,
  to emotion-appeal: 0.17, to foot-in-the-door: -0.11, to logical-appeal: -0.45, to personal-related-inquiry: -0.03, to personal-story: -0.26,
  to self-modeling: -0.22, to source-related-inquiry: 1.56, to task-related-inquiry: 0.43}
refuses: {after None: -0.69, after approves: -0.59, after asks how: -0.19, after chats: -1.03, after doubts: 0.74, after inquires: -0.52,
  always: -2.27, progress: -0.04, progress squared: 1.32, to None: -1.8, to ask: 2.14, to credibility-appeal: 0.15, to donation-information: 0.15,
  to emotion-appeal: 0.33, to foot-in-the-door: -1.25, to logical-appeal: 0.62, to personal-related-inquiry: -0.72, to personal-story: -1.07,
  to self-modeling: 0.68, to source-related-inquiry: -0.75, to task-related-inquiry: -0.74}
