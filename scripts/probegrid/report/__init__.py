"""The one-page report: findings in sentences, and the evidence for them."""
