"""What the browser tests do again and again."""

from playwright.sync_api import expect

from tests.brokers import wait_until

PHONE = {"width": 360, "height": 700}
LIT_PIXELS = """() => {
    const canvas = document.querySelector(".wall canvas");
    const pixels = canvas?.width ? canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data : [];
    return pixels.filter((value, at) => at % 4 === 3 && value > 127).length;
}"""


def sees_movement(page):
    areas = set()
    wait_until(lambda: areas.add(page.evaluate(LIT_PIXELS)) or len(areas - {0}) >= 3, what="a moving silhouette")


def go(page, view):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def drag(page, box, start, end):
    """Between two spots, given as shares of the box's width and height."""
    for (x, y), act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + box["width"] * x, box["y"] + box["height"] * y)
        act()


def mark(page, *spans):
    """With the keyboard alone."""
    for span in spans:
        for key, seconds in zip("io", span, strict=True):
            tenths = round((seconds - float(page.get_by_label("Position").input_value())) * 10)
            arrow = "ArrowRight" if tenths > 0 else "ArrowLeft"
            for press in [f"Shift+{arrow}"] * (abs(tenths) // 10) + [arrow] * (abs(tenths) % 10) + [key]:
                page.keyboard.press(press)
            page.evaluate("new Promise(requestAnimationFrame)")


def name_action(page, name):
    page.get_by_label("New action").fill(name)
    page.keyboard.press("Enter")
