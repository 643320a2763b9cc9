"""Trains the npc router on the lines in this folder, and writes its weights into the package."""

import hashlib
import json
from pathlib import Path

from agent.machines.npc.routing.features import features

HERE = Path(__file__).parent
WEIGHTS = HERE.parent / "agent/machines/npc/routing/weights.json"
SMALLEST_WEIGHT = 0.03


def read_lines() -> list[tuple[str, bool, str]]:
    """Each line's text, whether it is an order, and its file."""
    lines = []
    for path in sorted(HERE.glob("*.tsv")):
        for row in path.read_text("utf-8").splitlines():
            label, text = row.split("\t")
            lines.append((text, {"ACTION": True, "DIALOGUE": False}[label], path.name))
    return lines


def digest(lines: list[tuple[str, bool, str]]) -> str:
    """It changes with the data or the features, so a test can tell that the weights are stale."""
    described = [(sorted(features(text)), is_order) for text, is_order, _ in lines]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


def main() -> None:
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_predict

    lines = read_lines()
    vectorizer = DictVectorizer()
    rows = vectorizer.fit_transform([dict.fromkeys(features(text), 1) for text, _, _ in lines])
    labels = [is_order for _, is_order, _ in lines]
    classifier = LogisticRegression(C=1.0, max_iter=1000)

    folds = KFold(5, shuffle=True, random_state=0)
    guesses = cross_val_predict(classifier, rows, labels, cv=folds)
    for name in sorted({file for _, _, file in lines}):
        right = [
            line[1] == guess for line, guess in zip(lines, guesses, strict=True) if line[2] == name
        ]
        print(f"{name}: {sum(right) / len(right):.1%} of {len(right)} lines, in five folds")

    classifier.fit(rows, labels)
    pairs = zip(vectorizer.feature_names_, classifier.coef_[0], strict=True)
    weights = {name: round(float(w), 2) for name, w in pairs if abs(w) >= SMALLEST_WEIGHT}
    weights["bias:"] = round(float(classifier.intercept_[0]), 2)
    stored = {"trained_on": digest(lines), "weights": weights}
    WEIGHTS.write_text(json.dumps(stored, ensure_ascii=False, separators=(",", ":")), "utf-8")
    print(f"wrote {len(weights):,} weights")


if __name__ == "__main__":
    main()
