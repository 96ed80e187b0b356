//! Which of several launches is fastest, by how much, and why.

use serde::Serialize;
use warpbook_gpu::timing::Cause;

use super::bench::Measurement;
use super::prediction::{difference, name, times};

/// The model's errors for two versions of a kernel mostly go the same way. Their order is trusted
/// once they differ by this power of the wider one's range: by 20% for a range of 1.4 either side.
const TRUSTED_POWER: f64 = 0.54;

#[derive(Debug, PartialEq, Serialize)]
pub struct Winner {
    /// `None` if the two fastest are too close to call.
    pub label: Option<String>,
    /// The runner-up's time over the fastest one's.
    pub ratio: f64,
    pub predicted: bool,
    /// What the runner-up loses most to.
    pub reason: Option<Cause>,
    pub text: String,
}

/// `None` unless there are several, and all have times of one kind.
pub fn of(rows: &[Measurement]) -> Option<Winner> {
    let predicted = rows.iter().all(|row| row.timing.is_none());
    let time = |row: &Measurement| match predicted {
        true => Some(row.prediction()?.us),
        false => Some(row.timing?.median_us),
    };
    let mut timed = rows.iter().map(|row| Some((time(row)?, row))).collect::<Option<Vec<_>>>()?;
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [(least, first), (next, second), ..] = timed[..] else { return None };
    let ratio = next / least.max(f64::MIN_POSITIVE);
    let predictions = first.prediction().zip(second.prediction());
    let is_clear = match (first.timing, second.timing, predictions) {
        (Some(first), Some(second), _) => first.high_us < second.low_us,
        (.., Some((first, second))) => {
            ratio > first.spread().max(second.spread()).powf(TRUSTED_POWER)
        }
        _ => false,
    };
    let reason = predictions.filter(|_| is_clear).map(|(first, second)| difference(first, second));
    let (first, second) = (&first.label, &second.label);
    let text = match is_clear {
        true => format!(
            "{first} {} {} as fast as {second}{}.",
            if predicted { "is predicted to be" } else { "is" },
            times(ratio),
            reason.map(|it| format!(", which loses most to {}", name(it))).unwrap_or_default()
        ),
        false => format!(
            "{first} and {second} are too close to call: their {} times differ by {:.0}%.",
            if predicted { "predicted" } else { "measured" },
            100.0 * (ratio - 1.0)
        ),
    };
    Some(Winner { label: is_clear.then(|| first.clone()), ratio, predicted, reason, text })
}

#[cfg(test)]
mod tests {
    use warpbook_gpu::device::Timing;
    use warpbook_gpu::timing::{Prediction, Share, Unknown};

    use super::*;

    fn row(label: &str) -> Measurement {
        Measurement { label: label.into(), ..Measurement::default() }
    }

    /// `times` has the microseconds that are owed to each cause.
    fn predicted(label: &str, times: &[(Cause, f64)]) -> Measurement {
        let us: f64 = times.iter().map(|it| it.1).sum();
        let share =
            |&(cause, own): &(Cause, f64)| Share { cause, share: own / us, line: None, gain: None };
        let prediction = Prediction {
            card: "H100".into(),
            is_checked: true,
            is_measured: true,
            us,
            low_us: us / 1.4,
            high_us: us * 1.4,
            limit: times[0].0,
            causes: times.iter().map(share).collect(),
            parts: Vec::new(),
            doubts: Vec::new(),
            resident_warps: 64,
        };
        Measurement { predicted: Some(Ok(prediction)), ..row(label) }
    }

    fn measured(label: &str, median_us: f64) -> Measurement {
        let (low_us, high_us) = (median_us - 1.0, median_us + 1.0);
        let timing = Timing { median_us, low_us, high_us, ..Timing::default() };
        Measurement { timing: Some(timing), ..row(label) }
    }

    #[test]
    fn the_reason_is_what_differs_and_not_the_losers_largest_cause() {
        let plain = predicted("plain", &[(Cause::Dram, 100.0), (Cause::BankConflicts, 50.0)]);
        let winner = of(&[plain, predicted("padded", &[(Cause::Dram, 100.0)])]).unwrap();
        let text = "padded is predicted to be 1.5 times as fast as plain, which loses most to bank conflicts.";
        assert_eq!((winner.label.as_deref(), winner.text.as_str()), (Some("padded"), text));
    }

    #[test]
    fn predictions_within_a_fifth_are_too_close_to_call() {
        let rows = [predicted("a", &[(Cause::L1, 100.0)]), predicted("b", &[(Cause::L1, 118.0)])];
        assert_eq!(of(&rows).map(|winner| (winner.label, winner.reason)), Some((None, None)));
    }

    #[test]
    fn measured_times_are_told_apart_once_their_spreads_do_not_overlap() {
        let label = |slower| of(&[measured("a", slower), measured("b", 100.0)]).unwrap().label;
        assert_eq!([label(101.5), label(103.0)], [None, Some("b".into())]);
    }

    #[test]
    fn a_launch_with_no_number_leaves_no_winner() {
        let unknown = Measurement { predicted: Some(Err(Unknown::Contended)), ..row("lock") };
        let known = |label| predicted(label, &[(Cause::L1, 10.0)]);
        assert_eq!(of(&[known("a"), known("b"), unknown]), None);
    }
}
