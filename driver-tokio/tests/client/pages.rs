use futures_util::{StreamExt, TryStreamExt};
use ghpace_tokio::{Body, ErrorKind};
use http::{Request, Response};

use crate::{Script, refusal};

fn page(next: &str) -> Response<Body> {
    let head = Response::builder().header("link", format!(r#"<{next}>; rel="next""#));
    head.body(Body::empty()).unwrap()
}

fn first() -> Request<()> {
    let head = Request::get("/items").header("accept", "text/x-mine");
    head.body(()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn each_page_is_asked_for_when_wanted_with_the_firsts_headers_and_outlasts_a_limit() {
    let script = Script::new([page("/items?page=2"), refusal(30), page("/items?page=3")]);
    let mut pages = script.client().pages(first());
    pages.try_next().await.unwrap();
    assert_eq!(script.seconds(), [0]);
    assert_eq!(pages.try_collect::<Vec<_>>().await.unwrap().len(), 2);
    assert_eq!(
        script.each(|it| it.uri().query().unwrap_or_default().to_owned()),
        ["", "page=2", "page=2", "page=3"]
    );
    assert_eq!(
        script.each(|it| it.headers()["accept"].clone()),
        ["text/x-mine"; 4]
    );
}

#[tokio::test(start_paused = true)]
async fn a_link_to_the_same_page_on_any_host_ends_the_stream_with_an_error_after_it() {
    for link in ["https://elsewhere.invalid/items", "/items"] {
        let script = Script::new([page(link)]);
        let pages = script.client().pages(first());
        let outcomes = pages.map(|page| page.map(drop).map_err(|error| error.kind()));
        assert_eq!(
            outcomes.collect::<Vec<_>>().await,
            [Ok(()), Err(ErrorKind::Loop)]
        );
        assert_eq!(script.seconds(), [0]);
    }
}
