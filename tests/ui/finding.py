def labelled(app, label):
    """A widget in Streamlit's test runner. Its key changes whenever it is replaced."""
    kinds = (app.selectbox, app.slider, app.select_slider, app.toggle, app.text_area, app.text_input)
    [found] = [widget for kind in kinds for widget in kind if widget.label == label]
    return found
