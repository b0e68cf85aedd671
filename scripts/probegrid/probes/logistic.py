def solve(states, labels, c, guess=None):
    from sklearn.linear_model import LogisticRegression

    m = LogisticRegression(C=c, max_iter=1000).fit(states, labels)
    return m.coef_.T, m.intercept_
