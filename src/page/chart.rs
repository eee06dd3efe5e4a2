//! Drawing series over time in SVG.

use itertools::Itertools;
use maud::{Markup, html};

use super::axis::Axis;

const WIDTH: f64 = 960.0;
const LEFT: f64 = 68.0;
const RIGHT: f64 = WIDTH - 36.0;
const TOP: f64 = 10.0;
const BELOW: f64 = 28.0;

/// Hours since the start, and a value.
pub type Point = (f64, f64);

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Line,
    Dashed,
    /// Filled down to the axis.
    Area,
}

pub struct Series {
    pub name: String,
    pub mark: Mark,
    /// A class of the style sheet.
    pub colour: &'static str,
    pub points: Vec<Point>,
}

pub struct Chart<'a> {
    pub caption: String,
    pub height: f64,
    pub time: &'a Axis,
    pub values: &'a Axis,
    /// Later ones are drawn over earlier ones.
    pub series: Vec<Series>,
}

impl Chart<'_> {
    pub fn draw(&self) -> Markup {
        let class = |series: &Series| format!("{} {}", <&str>::from(series.mark), series.colour);
        html! {
            figure {
                figcaption { (self.caption) }
                ul.legend { @for series in &self.series { li { span class=(class(series)) {} (series.name) } } }
                div.scrolls {
                    svg viewBox={ "0 0 " (WIDTH) " " (self.height) } role="img" aria-label=(self.caption) {
                        @for (value, label) in &self.values.ticks {
                            @let y = self.y(*value);
                            line.grid x1=(LEFT) x2=(RIGHT) y1=(y) y2=(y) {}
                            text x=(LEFT - 8.0) y=(y) dy="4" text-anchor="end" { (label) }
                        }
                        @for (hours, label) in &self.time.ticks {
                            @let x = self.x(*hours);
                            line.axis x1=(x) x2=(x) y1=(self.bottom()) y2=(self.bottom() + 5.0) {}
                            text x=(x) y=(self.bottom() + 20.0) text-anchor="middle" { (label) }
                        }
                        @for series in &self.series {
                            path class=(class(series)) d=(self.path(series)) { title { (series.name) } }
                        }
                        line.axis x1=(LEFT) x2=(RIGHT) y1=(self.bottom()) y2=(self.bottom()) {}
                    }
                }
            }
        }
    }

    fn bottom(&self) -> f64 {
        self.height - BELOW
    }

    fn x(&self, hours: f64) -> f64 {
        tenths(LEFT + self.time.fraction(hours) * (RIGHT - LEFT))
    }

    fn y(&self, value: f64) -> f64 {
        tenths(self.bottom() - self.values.fraction(value) * (self.bottom() - TOP))
    }

    fn path(&self, series: &Series) -> String {
        let points: Vec<_> = series.points.iter().map(|&(hours, value)| (self.x(hours), self.y(value))).collect();
        let mut points = thinned(&points);
        if let (Mark::Area, Some(&(first, _)), Some(&(last, _))) = (series.mark, points.first(), points.last()) {
            points.extend([(last, self.bottom()), (first, self.bottom())]);
        }
        points
            .iter()
            .enumerate()
            .map(|(index, (x, y))| format!("{}{x} {y}", if index == 0 { 'M' } else { 'L' }))
            .collect()
    }
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// Keeps the first, lowest, highest and last point of each column of pixels, so that no spike is lost.
fn thinned(points: &[Point]) -> Vec<Point> {
    let columns = points.chunk_by(|one, other| one.0.floor() == other.0.floor());
    let kept = columns.flat_map(|column| {
        let extremes = column.iter().position_minmax_by(|one, other| one.1.total_cmp(&other.1));
        let (lowest, highest) = extremes.into_option().unwrap_or_default();
        let positions = [0, lowest.min(highest), lowest.max(highest), column.len() - 1];
        positions.into_iter().filter_map(|position| column.get(position).copied())
    });
    kept.dedup().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_every_spike() {
        let mut points: Vec<_> = (0..10_000).map(|index| (f64::from(index) / 1000.0, f64::from(index % 2))).collect();
        (points[4321].1, points[4322].1) = (90.0, -90.0);
        let kept = thinned(&points);
        assert!(kept.len() <= 40 && kept.is_sorted_by_key(|point| point.0));
        assert!([0, 4321, 4322, 9999].iter().all(|index| kept.contains(&points[*index])));
    }

    #[test]
    fn an_area_is_drawn_to_scale_and_closed_at_the_axis() {
        let (time, values) = (Axis::time(10.0, None), Axis::linear(4.0, 1.0, ""));
        let chart = Chart { caption: String::new(), height: 138.0, time: &time, values: &values, series: vec![] };
        let series = Series { name: String::new(), mark: Mark::Area, colour: "", points: vec![(0.0, 4.0), (5.0, 1.0)] };
        assert_eq!(chart.path(&series), "M68 10L496 85L496 110L68 110");
    }
}
