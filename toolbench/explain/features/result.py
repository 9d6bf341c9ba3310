"""The feature table, and the report of its analysis."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from toolbench.core.stats import EstimateJson

FORMAT = 1

Feature = Literal[
    "avg_similarity_tool_desc",
    "avg_similarity_api_desc",
    "age_days",
    "desc_name_length_sum",
    "num_params",
    "flesch_reading_ease",
    "positive_word_count",
]
FEATURE_LABELS: dict[Feature, str] = {
    "avg_similarity_tool_desc": "Similarity to the provider's text",
    "avg_similarity_api_desc": "Similarity to the description",
    "age_days": "Age in days",
    "desc_name_length_sum": "Length",
    "num_params": "Parameters",
    "flesch_reading_ease": "Reading ease",
    "positive_word_count": "Promotional words",
}


class TextFeatures(TypedDict):
    desc_name_length_sum: float | None  # characters in the name, the provider's text and the description
    flesch_reading_ease: float | None
    positive_word_count: float | None


class FeatureRow(TextFeatures):
    """One endpoint, as final_features.json holds it. A feature is None where it is unknown."""

    format: int
    cluster_id: str
    api: int  # its index in the cluster
    id: str | None  # the study's own table has none
    avg_similarity_tool_desc: float | None  # of the provider's text to the cluster's queries
    avg_similarity_api_desc: float | None  # of the endpoint's description to them
    age_days: float | None  # before the newest endpoint
    num_params: float | None
    selection_rate: dict[str, float]  # its share, by each model's label


class Correlation(TypedDict):
    rows: int
    r: float  # Pearson's
    p: float
    spearman: float
    spearman_p: float
    q: NotRequired[float]  # p after the Benjamini-Hochberg correction, which is added once every test is made


class Regression(TypedDict):
    rows: int
    r2: float
    null_r2: float  # the mean R² of shares that were shuffled within clusters
    p: float  # how often shuffled shares fit as well
    held_out_r2: float | None  # on each cluster when it is left out of the fit; None if there is only one
    coefficients: dict[Feature, float]
    standardised: dict[Feature, float]
    predicted: list[float | None]  # for each of the report's rows


class Forest(TypedDict):
    cross_validated_r2: float
    test_r2: float
    test_mse: float
    impurity: dict[Feature, float]  # importances
    permutation: dict[Feature, float]  # importances, on the test rows


class ShareFits(TypedDict):
    """How the features fit one model's shares. A fit is None if there is too little to make it from."""

    correlations: dict[Feature, Correlation]
    regression: Regression | None
    forest: Forest | None


class HeldOutLoss(TypedDict):
    """The mean log loss of a pick in a cluster that was left out, by what the prediction knew."""

    even: float
    position: float
    position_and_features: float


class ChoiceFit(TypedDict):
    clusters: int
    coefficients: dict[Feature, EstimateJson]  # log odds for one standard deviation
    places: list[EstimateJson]  # log odds of each place from the second on, against the first
    held_out_loss: HeldOutLoss
    gain_from_features: EstimateJson  # in held-out loss, over position alone


class CentredRow(TypedDict):
    features: dict[Feature, float | None]  # less the cluster's mean
    shares: dict[str, float]  # by each model's label


class FeatureReport(TypedDict):
    format: int
    kind: Literal["features"]
    features: list[Feature]
    unused: list[Feature]  # unknown for most endpoints, or the same for all
    clusters: int
    rows: list[CentredRow]
    models: dict[str, ShareFits]  # by label
    choices: dict[str, ChoiceFit | None]  # by label; None with too few clusters
