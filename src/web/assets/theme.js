// Light or dark. It runs before the page is drawn, which would otherwise flash in the system's choice.
{
    const root = document.documentElement;
    try {
        root.dataset.theme = localStorage.getItem("nyala-theme") ?? "";
    } catch {
        // The user has switched storage off, so a choice lasts for one page.
    }
    addEventListener("click", (event) => {
        if (!event.target.closest("#theme")) return;
        const isDark =
            (root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
        root.dataset.theme = isDark ? "light" : "dark";
        dispatchEvent(new Event("themechange"));
        try {
            localStorage.setItem("nyala-theme", root.dataset.theme);
        } catch {
            // As above.
        }
    });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
        dispatchEvent(new Event("themechange")),
    );
}
