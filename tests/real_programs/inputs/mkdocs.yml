site_name: Pages
