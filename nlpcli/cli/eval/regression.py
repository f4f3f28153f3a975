"""`eval regression`."""

from typing import Any

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import field_name_option, input_options, output_options
from nlpcli.records import Sink, Source
lazy from nlpcli.metrics.regression import evaluate_regression


@define_command(r"printf 'label,prediction\n1,2\n5,4\n3,3\n' | nlpcli eval regression --from csv")
@field_name_option("--gold", "label", "the correct number")
@field_name_option("--predicted", "prediction", "the predicted number")
@output_options()
@input_options
def regression(source: Source, sink: Sink, **options: Any) -> None:
    """Score predicted numbers: R², errors and correlations.

    `r2` is 1 for exact predictions, 0 for always predicting the gold mean, and negative for worse. `rmse`,
    `mae` and `mean_error` (prediction minus gold) are in the unit of the numbers. `pearson` and `spearman`
    are correlations. An undefined score is null.
    """
    sink.write_records([evaluate_regression(source, **options)])
