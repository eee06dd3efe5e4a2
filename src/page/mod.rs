//! What the HTML reports share. Each is one page that needs no script and no other file.

pub mod axis;
pub mod chart;
pub mod numbers;

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

const STYLE: &str = include_str!("style.css");

pub struct Frame {
    pub title: String,
    pub kind: &'static str,
    /// What a reader must know about every figure.
    pub badge: &'static str,
    pub headline: String,
    pub lead: String,
}

impl Frame {
    pub fn around(self, body: Markup) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { "minion-manager " (self.title) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        p.kicker { (self.kind) " " span.badge { (self.badge) } }
                        h1 { (self.headline) }
                        p.lead { (self.lead) }
                    }
                    main { (body) }
                }
            }
        };
        page.into_string()
    }
}

/// The key figures: each a name, a value and a line beside it.
pub fn cards(cards: impl IntoIterator<Item = (&'static str, String, String)>) -> Markup {
    html! {
        dl.cards { @for (name, value, beside) in cards { div { dt { (name) } dd.value { (value) } dd { (beside) } } } }
    }
}

pub fn list(heading: &str, items: impl IntoIterator<Item = impl Render>) -> Markup {
    html! { section { h2 { (heading) } ul { @for item in items { li { (item) } } } } }
}

/// A cost with the saving beside it, on a scale that ends at `most`. What is unknown has no length.
pub fn bar(cost: Option<f64>, saving: Option<f64>, most: f64) -> Markup {
    let width = |dollars: Option<f64>| {
        let percent = dollars.filter(|dollars| *dollars > 0.0).map_or(0.0, |dollars| dollars / most * 100.0);
        format!("width: {percent:.1}%")
    };
    html! { div.bar aria-hidden="true" { span.blue style=(width(cost)) {} span.green style=(width(saving)) {} } }
}

pub fn bar_legend(cost: &str, saving: &str) -> Markup {
    html! { ul.legend { li { span.area.blue {} (cost) } li { span.area.green {} (saving) } } }
}
