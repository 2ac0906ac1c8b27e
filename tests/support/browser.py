"""Debian's Chromium, without a window."""

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By


def chromium():
    options = webdriver.ChromeOptions()
    # Its sandbox does not run as root. It has no use for a network.
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1280,900"):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)


def table(page, section):
    """Its rows, each by the columns' titles."""
    head, *rows = page.execute_script(
        "return [...document.querySelectorAll(arguments[0])]"
        ".map(row => [...row.cells].map(cell => cell.textContent))",
        f"#{section} tr",
    )
    return [dict(zip(head, row)) for row in rows]


def click(page, section, words):
    path = f"//*[@id='{section}']//*[self::button or self::a][starts-with(., '{words}')]"
    page.find_element(By.XPATH, path).click()
